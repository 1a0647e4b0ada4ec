"""The family and the metrics behind a record, found without running any of the user's code."""

from study.families import Family, Metric
from study.families.metrics import MetricSet
from study.families.registry import BUILT_IN, built_in_metrics, find_family, registered
from study.tracking.records import Experiment

_RECORDED: dict[str, Metric] = {}


def family_of(name: str) -> Family:
    """Return the family on a record. One in a user's file is a plain Family, as reading runs no such code."""
    return find_family(name) if name in registered() else Family()


def metrics_of(study: Experiment) -> MetricSet:
    """Return the metrics of a study's family, and those that it has recorded."""
    recorded = [Metric(**entry) for entry in study.facts.get("metrics", [])]
    _RECORDED.update({entry.name: entry for entry in recorded})
    own = find_family(name).metrics if (name := study.facts["family"]) in BUILT_IN else ()
    return MetricSet((*own, *recorded))


def metric(name: str) -> Metric:
    """Return the label and the rounding of any column or curve of the studies that have been read."""
    return built_in_metrics().get(name) or _RECORDED.get(name) or Metric(name)
