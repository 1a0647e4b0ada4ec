"""The bundle of a fixed classifier, and that of an audit, which holds no model."""

from study.bundles.claims.verifying import verify

__all__ = ["verify"]
