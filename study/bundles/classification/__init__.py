"""The bundle of a stochastic classifier."""

from study.bundles.classification.content import predict
from study.bundles.classification.exporting import export
from study.bundles.classification.verifying import verify

__all__ = ["export", "predict", "verify"]
