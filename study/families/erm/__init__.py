"""The baseline without a certificate: a plain network, trained as a prior is but on all training rows."""

from collections.abc import Mapping

from study.families import Family, Stage
from study.families.erm.settings import ERMSettings
from study.families.pnn import checks, costs


def _describe(settings: ERMSettings, metrics: Mapping[str, float]) -> str:
    tested = f" Test error: {metrics['test_error']:.2%}." if "test_error" in metrics else ""
    return f"Validation error: {metrics['validation_error']:.2%}.{tested} This baseline has no certificate."


FIT = Stage(
    "fit",
    version=1,
    reads=lambda settings: tuple(ERMSettings.model_fields),
    compute="study.families.erm.stages:fit_networks",
    cost=lambda data, settings: costs.prior(data, settings.as_prior()),
    shape=lambda settings: settings.as_prior().prior_shape(),
)

FAMILY = Family(
    settings=ERMSettings,
    stages=(FIT,),
    check_data=checks.check_data,
    check_run=lambda data, settings: checks.check_run(data, settings.as_prior()),
    rank=lambda metrics: metrics["validation_loss"],
    describe=_describe,
    warnings=lambda dataset, settings: checks.warnings(dataset, settings.as_prior()),
)
