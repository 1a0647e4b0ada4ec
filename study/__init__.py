"""What to run, where, and the record of it. `run` is public, and is imported on first use."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from study.api.run import run

__all__ = ["run"]


def __getattr__(name: str) -> Any:
    if name != "run":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from study.api.run import run

    return run


def _refuse_shadows() -> None:
    for name in ("bounds", "models"):
        if (spec := find_spec(name)) is None:
            continue
        found = Path(spec.origin or next(iter(spec.submodule_search_locations or [name]))).resolve()
        if found != Path(__file__).resolve().parents[1] / name / "__init__.py":
            print(
                f"error: {found} hides Boundlab's own package {name!r}. Rename it, run from another folder, "
                "or use `python -P -m ...`, which keeps the working folder off the import path.",
                file=sys.stderr,
            )
            sys.exit(2)


# "-m" stands there while Python looks for a command. Only those are checked: a worker's packages lie apart.
if sys.argv[:1] == ["-m"]:
    _refuse_shadows()
