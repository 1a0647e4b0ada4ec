"""The bundle of a stochastic classifier."""

from study.bundles.classification.content import predict
from study.bundles.classification.verifying import verify
from study.families.pnn.export import export

__all__ = ["export", "predict", "verify"]
