"""The study file and the table behind a run. It stores them as the start of the command that repeats it."""

import shlex
from dataclasses import dataclass
from typing import Self

_COMMAND = "python -m study.grid "


@dataclass(frozen=True)
class Provenance:
    """Names or absolute paths, which work from any folder."""

    study: str
    data: str | None = None
    target: str | None = None
    data_dir: str | None = None

    def __str__(self) -> str:
        given = {"--data": self.data, "--target": self.target, "--data-dir": self.data_dir}
        return _COMMAND + shlex.join([self.study, *(f"{k}={v}" for k, v in given.items() if v is not None)])

    @classmethod
    def parse(cls, command: str) -> Self | None:
        """Undo `str`. Any other command gives None."""
        if not command.startswith(_COMMAND):
            return None
        study, *flags = shlex.split(command.removeprefix(_COMMAND))
        given = dict(flag.split("=", 1) for flag in flags)
        return cls(study, given.get("--data"), given.get("--target"), given.get("--data-dir"))
