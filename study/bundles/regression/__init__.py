"""The bundle of a Gaussian process."""

from study.bundles.regression.content import predict
from study.bundles.regression.verifying import verify
from study.families.gp.export import export

__all__ = ["export", "predict", "verify"]
