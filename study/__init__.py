"""What to run, where, and the record of it. `run` is public, and is imported on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from study.api.run import run

__all__ = ["run"]


def __getattr__(name: str) -> Any:
    if name != "run":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from study.api.run import run

    return run
