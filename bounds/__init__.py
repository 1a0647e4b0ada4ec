"""The mathematics, as pure functions. The names below are public, and import no torch."""

from boundlab.bounds.certificate import Certificate
from boundlab.bounds.holdout import holdout_bound
from boundlab.bounds.kl import binary_kl, kl_inverse
from boundlab.bounds.rates import rate_bound

__all__ = ["Certificate", "binary_kl", "holdout_bound", "kl_inverse", "rate_bound"]
