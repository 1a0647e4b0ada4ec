"""The bundle of a Gaussian process."""

from study.bundles.regression.content import predict
from study.bundles.regression.verifying import verify

__all__ = ["predict", "verify"]
