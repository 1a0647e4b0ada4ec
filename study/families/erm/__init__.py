"""The baseline without a certificate: a plain network, trained as a prior is but on all training rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from study.families import Family, Metric, Stage
from study.families.erm.settings import ERMSettings
from study.families.pnn import checks, costs
from study.families.pnn.metrics import TEST_ERROR

if TYPE_CHECKING:
    from boundlab.models.bundle import Bundle
    from study.data.dataset import Dataset, Description
    from study.families.base import StudyRun

FIT = Stage(
    "fit",
    version=1,
    reads=lambda settings: tuple(ERMSettings.model_fields),
    compute="study.families.erm.stages:fit_networks",
    cost=lambda data, settings: costs.prior(data, settings.as_prior()),
    shape=lambda settings: settings.as_prior().prior_shape(),
)


class ERM(Family):
    settings, stages = ERMSettings, (FIT,)
    metrics = (
        Metric("validation_loss", role="ranks", headline=True, places=4),
        Metric("validation_error", role="ranks", headline=True, places=4, rate=True),
        TEST_ERROR,
    )
    check_data = staticmethod(checks.check_data)

    def check_run(self, data: Description, settings: ERMSettings) -> None:
        checks.check_run(data, settings.as_prior())

    def check_code(self, dataset: Dataset, settings: ERMSettings) -> list[str]:
        return checks.check_code(dataset, settings.as_prior())

    def warnings(self, dataset: Dataset, settings: ERMSettings) -> list[str]:
        return checks.warnings(dataset, settings.as_prior())

    def describe(self, settings: ERMSettings, metrics: Mapping[str, float]) -> str:
        tested = f" Test error: {metrics['test_error']:.2%}." if "test_error" in metrics else ""
        return (
            f"Validation error: {metrics['validation_error']:.2%}.{tested} This baseline has no certificate."
        )

    def export(self, run: StudyRun, dataset: Dataset) -> Bundle:
        from study.families.pnn.export import export

        return export(run, dataset)
