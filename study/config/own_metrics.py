"""The user's own metrics: a function of a finished run's settings and results."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from study.config.study_file import Study
from study.families.registry import built_in_metrics

_IDENTITY = ("run_id", "study", "scale", "fingerprint", "code", "device")
_OUTCOME = ("status", "rung", "failure", "traceback", "warnings")


def own_metrics(study: Study, settings: Mapping[str, Any], metrics: Mapping[str, float]) -> dict[str, float]:
    """Call the study's function, if it has one. Its results can replace none of ours."""
    if not study.metrics:
        return {}
    found = study.metrics.load()(MappingProxyType({**settings, **metrics}))
    if not isinstance(found, Mapping):
        raise TypeError(f"{study.metrics} must return a dict of numbers, not a {type(found).__name__}")
    for name in found:
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w .-]{0,99}", name)):
            raise ValueError(f"{study.metrics} returned the name {name!r}. Use letters, digits and '_'")
        if name in {*_IDENTITY, *_OUTCOME, *settings, *metrics} or (
            name in built_in_metrics() and built_in_metrics()[name].bound
        ):
            raise ValueError(f"{study.metrics} returned {name!r}, which is a column of Boundlab's. Rename it")
    return {name: float(value) for name, value in found.items()}
