"""What to run, where, and the record of it. `run` and `load_run` are public, and imported on first use."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from study.api.loading import load_run
    from study.api.run import run

__all__ = ["load_run", "run"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"study.api.{'run' if name == 'run' else 'loading'}:{name}")
