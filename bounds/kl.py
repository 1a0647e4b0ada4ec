"""The KL divergence between two coins, and its inverse."""

import math

# `binary_kl` is backward stable: its rounding acts like moving p by a few units in the last place. The
# inverse steps over that with a wide relative margin, and over underflow with an absolute one.
_RELATIVE_MARGIN = 1e-13
_ABSOLUTE_MARGIN = 1e-300


def binary_kl(q: float, p: float) -> float:
    """Return kl(q, p) = q ln(q / p) + (1 - q) ln((1 - q) / (1 - p)), in nats.

    >>> round(binary_kl(0.1, 0.5), 4)
    0.3681
    """
    q, p = _probability("q", q), _probability("p", p)
    return max(0.0, _term(q, p, p - q) + _term(1 - q, 1 - p, q - p))


def kl_inverse(q: float, c: float) -> float:
    """Return the largest p with kl(q, p) <= c: never below the true value, and within 1e-12 of it.

    Raises ValueError unless q is in [0, 1] and c is finite and not negative.

    >>> round(kl_inverse(0.1, 0.01), 4)
    0.1477
    """
    q, c = _probability("q", q), float(c)
    if not 0 <= c < math.inf:
        raise ValueError(f"c must be finite and at least 0, not {c}")
    if c == 0:
        return q
    low, high = q, 1.0
    while low < (middle := (low + high) / 2) < high:
        if binary_kl(q, middle) <= c:
            low = middle
        else:
            high = middle
    return min(1.0, high * (1 + _RELATIVE_MARGIN) + _ABSOLUTE_MARGIN)


def _term(a: float, b: float, gap: float) -> float:
    """Return a ln(a / b), given gap = b - a, which keeps its digits when a and b are close."""
    if a == 0:
        return 0.0
    if b == 0:
        return math.inf
    if abs(gap) < a / 2:
        return -a * math.log1p(gap / a)
    ratio = a / b
    return a * (math.log(ratio) if ratio < math.inf else math.log(a) - math.log(b))


def _probability(name: str, value: float) -> float:
    value = float(value)
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value}")
    return value
