"""Bounds and probabilities in print, rounded to the safe side, and what must be said beside them."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_FLOOR, Decimal
from typing import Any

from boundlab.bounds.certificate import round_down, round_up

BY_CLASS = ", with each class weighed by its share of the certification rows"
"""Where labels chose the test rows, the others are independent only given their labels."""


def percent(bound: float) -> str:
    """Print an upper bound on an error, rounded up."""
    return f"{round_up(bound):.2%}"


def confidence_text(confidence: float) -> str:
    """Print a probability, rounded down once the last digits of its floating-point sum are set aside."""
    if math.isnan(confidence):
        return "unrecorded"
    exact = max(Decimal(0), Decimal(f"{confidence:.15f}"))
    places = max(4, 3 - (100 - 100 * exact).adjusted())
    return f"{(100 * exact).quantize(Decimal(1).scaleb(-places), ROUND_FLOOR).normalize():f}%"


def separately(confidence: float) -> str:
    """Return what must be said wherever a certificate stands beside another bound."""
    return f"Each bound holds with probability {confidence_text(confidence)} by itself, not all together."


def picked_among(deltas: Sequence[float]) -> tuple[float, str]:
    """Return the confidence of the best of some certificates that do not pay for each other, and why."""
    confidence = max(0, 1 - math.fsum(deltas))
    return confidence, (
        f"These {len(deltas):,} certificates come from separate commands. Each holds with the probability "
        "that its command stated. Their chances of being wrong add up, so the best of them holds with "
        f"probability {confidence_text(confidence)}."
    )


def majority_warning(figures: Mapping[str, Any]) -> list[str]:
    """Return the warning for a `certificate` that does not beat the `majority_error`, if it is due."""
    useless = figures.get("certificate", 0) >= figures.get("majority_error", 2)
    return ["The certificate is no better than always answering the most common class."] if useless else []


def lower_text(bound: float, places: int = 3) -> str:
    """Print a lower bound, rounded down."""
    return str(round_down(bound, places))


def upper_text(bound: float, places: int = 3) -> str:
    """Print an upper bound, rounded up."""
    return str(round_up(bound, places))
