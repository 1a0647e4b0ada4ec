"""The settings of the ERM baseline."""

from study.families.pnn.settings import NetworkSettings, PNNSettings


class ERMSettings(NetworkSettings):
    """One point of a grid."""

    def as_prior(self) -> PNNSettings:
        """Return the PNN whose prior is this network. It takes every row, so it could not be certified."""
        return PNNSettings().model_copy(
            update={**dict(self), "prior_fraction": 1.0, "prior_validation": True}
        )
