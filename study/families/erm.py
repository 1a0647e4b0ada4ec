"""The baseline without a certificate: a plain network, trained as a prior is but on all training rows."""

from collections.abc import Mapping

from study.families import Metric, Stage
from study.families.pnn import Networks, costs
from study.families.pnn.metrics import TEST_ERROR
from study.families.pnn.settings import NetworkSettings

FIT = Stage(
    "fit",
    version=1,
    reads=lambda settings: tuple(NetworkSettings.model_fields),
    compute="study.families.pnn.stages:fit_baselines",
    cost=lambda data, settings: costs.prior(data, settings.as_pnn()),
    shape=lambda settings: settings.as_pnn().prior_shape(),
)


class ERM(Networks):
    settings, stages = NetworkSettings, (FIT,)
    metrics = (
        Metric("validation_loss", role="ranks", headline=True, places=4),
        Metric("validation_error", role="ranks", headline=True, places=4, rate=True),
        TEST_ERROR,
    )

    def rehearsals(self, settings: NetworkSettings) -> list[tuple[int, NetworkSettings]]:
        lengths = (max(1, settings.prior_epochs // part) for part in (9, 3))
        return [(epochs, settings.model_copy(update={"prior_epochs": epochs})) for epochs in lengths]

    def describe(self, settings: NetworkSettings, metrics: Mapping[str, float]) -> str:
        tested = f" Test error: {metrics['test_error']:.2%}." if "test_error" in metrics else ""
        return (
            f"Validation error: {metrics['validation_error']:.2%}.{tested} This baseline has no certificate."
        )
