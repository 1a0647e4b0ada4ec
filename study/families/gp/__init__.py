"""Gaussian-process regression: one stage fits the model, brackets its marginal likelihood and tests it."""

from study.families import Family, Stage
from study.families.base import deferred
from study.families.gp import checks, costs, verdict
from study.families.gp.metrics import LABELS, METRICS
from study.families.gp.settings import GPSettings

FIT = Stage(
    "fit",
    version=2,
    reads=lambda settings: tuple(GPSettings.model_fields),
    compute="study.families.gp.stages:fit",
    cost=costs.fit,
    shape=GPSettings.shape,
)


class GP(Family):
    settings, stages, metrics, labels, report = GPSettings, (FIT,), METRICS, LABELS, "gp"
    classifies = False
    check_data, check_run = staticmethod(checks.check_data), staticmethod(checks.check_run)
    check_code, warnings = deferred("study.families.gp.stages:check_code"), staticmethod(checks.warnings)
    describe = staticmethod(verdict.describe)
    export = deferred("study.families.gp.export:export")
