"""The user's own metrics: a function of a finished run's settings and results."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from study.code.importer import failure_text
from study.config.study_file import Study
from study.families.registry import built_in_metrics

_IDENTITY = ("run_id", "study", "scale", "fingerprint", "code", "device")
_OUTCOME = ("status", "rung", "rung_score", "failure", "traceback", "warnings")


def own_metrics(
    study: Study, settings: Mapping[str, Any], metrics: Mapping[str, float]
) -> tuple[dict[str, float], str]:
    """Call the study's function, and say what it failed to give. Its results can replace none of ours."""
    if not study.metrics:
        return {}, ""
    try:
        found = study.metrics.load()(MappingProxyType({**settings, **metrics}))
        if not isinstance(found, Mapping):
            raise TypeError(f"it must return a dict of numbers, not a {type(found).__name__}")
    except Exception as error:
        return {}, f"{study.metrics} failed: {failure_text(error).splitlines()[0]}"
    kept, trouble = {}, ""
    for name, value in found.items():
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w .-]{0,99}", name)):
            trouble = f"the name {name!r}. Use letters, digits and '_'."
        elif name in {*_IDENTITY, *_OUTCOME, *settings, *metrics} or (
            name in built_in_metrics() and built_in_metrics()[name].bound
        ):
            trouble = f"{name!r}, which is a column of Boundlab's. Rename it."
        else:
            try:
                kept[name] = float(value)
            except (TypeError, ValueError, OverflowError, RuntimeError):
                trouble = f"a {type(value).__name__} as {name!r}. Give one number."
    return kept, trouble and f"{study.metrics} returned {trouble}"
