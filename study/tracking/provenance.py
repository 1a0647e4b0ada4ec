"""The study file and the table behind a run. It stores them as the start of the command that repeats it."""

import shlex
from dataclasses import dataclass, field
from typing import Self

from study.data.options import FileOptions

_COMMAND = "python -m study.grid "


@dataclass(frozen=True)
class Provenance:
    """Names or absolute paths, which work from any folder."""

    study: str
    data: str | None = None
    target: str | None = None
    data_dir: str | None = None
    options: FileOptions = field(default_factory=FileOptions)
    independent: bool = False

    def __str__(self) -> str:
        given = {"--data": self.data, "--target": self.target, "--data-dir": self.data_dir}
        flags = [f"{name}={value}" for name, value in given.items() if value is not None]
        if self.independent:
            flags.append("--independent")
        return _COMMAND + shlex.join([self.study, *flags, *self.options.flags()])

    @classmethod
    def parse(cls, command: str) -> Self | None:
        """Undo `str`. Any other command gives None."""
        if not command.startswith(_COMMAND):
            return None
        study, *flags = shlex.split(command.removeprefix(_COMMAND))
        pairs = [flag.partition("=")[::2] for flag in flags if flag != "--independent"]
        own = ("--data", "--target", "--data-dir")
        options = FileOptions.of_flags(pair for pair in pairs if pair[0] not in own)
        data, target, data_dir = map(dict(pairs).get, own)
        return cls(study, data, target, data_dir, options, "--independent" in flags)
