"""Things that learn. The names below are public, and are imported on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from models.gp.regressor import GPRegressor

__all__ = ["GPRegressor"]


def __getattr__(name: str) -> Any:
    if name == "GPRegressor":
        from models.gp.regressor import GPRegressor

        return GPRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
