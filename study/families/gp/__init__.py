"""Gaussian-process regression: one stage fits the model, brackets its marginal likelihood and tests it."""

from study.families import Family, Stage
from study.families.gp import checks, costs, verdict
from study.families.gp.settings import GPSettings

FIT = Stage(
    "fit",
    version=2,
    reads=lambda settings: tuple(GPSettings.model_fields),
    compute="study.families.gp.stages:fit",
    cost=costs.fit,
    shape=GPSettings.shape,
)

FAMILY = Family(
    settings=GPSettings,
    stages=(FIT,),
    check_data=checks.check_data,
    check_run=checks.check_run,
    rank=lambda metrics: -metrics["lml_lower"] / metrics["n_train"],
    describe=verdict.describe,
    classifies=False,
)
