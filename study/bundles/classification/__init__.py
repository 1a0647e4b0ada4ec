"""The bundle of a stochastic classifier."""

from study.bundles.classification.content import predict
from study.bundles.classification.verifying import verify

__all__ = ["predict", "verify"]
