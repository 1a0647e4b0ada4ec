"""Models that come with a proof of how good they are. The names below are public, and load on first use.

`bounds`, `models` and `dashboards` import under this name, and so never clash with a user's own modules.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boundlab.models.gp.regressor import GPRegressor
    from boundlab.models.serving import load
    from study.api.audit import audit
    from study.api.classifier import CertifiedClassifier
    from study.api.compare import compare
    from study.api.monitor import monitor
    from study.api.search import CertifiedSearchCV

__all__ = ["CertifiedClassifier", "CertifiedSearchCV", "GPRegressor", "audit", "compare", "load", "monitor"]

_HOMES = {
    "CertifiedClassifier": "study.api.classifier",
    "CertifiedSearchCV": "study.api.search",
    "GPRegressor": "boundlab.models.gp.regressor",
    "audit": "study.api.audit",
    "compare": "study.api.compare",
    "monitor": "study.api.monitor",
    "load": "boundlab.models.serving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{_HOMES[name]}:{name}")
