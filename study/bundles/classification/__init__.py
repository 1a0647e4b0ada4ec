"""The bundle of a stochastic classifier."""

from study.bundles.classification.verifying import verify

__all__ = ["verify"]
