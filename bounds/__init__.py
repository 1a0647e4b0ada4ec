"""The mathematics, as pure functions. The names below are public, and import no torch."""

from bounds.certificate import Certificate
from bounds.holdout import holdout_bound
from bounds.kl import binary_kl, kl_inverse

__all__ = ["Certificate", "binary_kl", "holdout_bound", "kl_inverse"]
