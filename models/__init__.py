"""Things that learn. The names below are public, and are imported on first use."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from models.claims.auditing import audit
    from models.ensemble.estimator import CertifiedClassifier
    from models.gp.regressor import GPRegressor
    from models.serving import load

__all__ = ["CertifiedClassifier", "GPRegressor", "audit", "load"]

_HOMES = {
    "CertifiedClassifier": "models.ensemble.estimator",
    "GPRegressor": "models.gp.regressor",
    "audit": "models.claims.auditing",
    "load": "models.serving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{_HOMES[name]}:{name}")
