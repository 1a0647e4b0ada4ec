"""The PAC-Bayes certificate: frozen evidence, and the arithmetic over it."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from boundlab.bounds.catoni import catoni_bound
from boundlab.bounds.kl import kl_inverse


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """Evidence about a stochastic classifier. `float(certificate)` bounds its error on new rows.

    The bound is Langford and Seeger's, after Langford and Caruana's Monte Carlo step:

        q = kl_inverse(errors / draws, ln(2 J / delta_mc) / draws)
        bound = kl_inverse(q, (kl + ln(2 sqrt(n_cert) K / delta)) / n_cert)

    >>> round(float(Certificate(errors=7500, draws=150_000, n_cert=5000, kl=10.0)), 3)
    0.073

    Attributes:
        errors: Mistakes among the draws.
        draws: Predictions made on the certification rows, each with weights of its own, in whole passes.
        n_cert: Certification rows scored. The prior must not depend on any of them.
        kl: KL(posterior || prior), in nats.
        delta: The chance allowed for unlucky rows.
        delta_mc: The chance allowed for unlucky draws.
        priors_tried: K, the priors that could have been chosen.
        runs_tried: J, the Monte Carlo estimates that could have been chosen.
        catoni: With it, the second line is Catoni's bound at this constant, which has no 2 sqrt(n_cert). Like
            the prior, it must not depend on any certification row.
    """

    errors: int
    draws: int
    n_cert: int
    kl: float
    delta: float = 0.025
    delta_mc: float = 0.01
    priors_tried: int = 1
    runs_tried: int = 1
    catoni: float | None = None

    def __post_init__(self) -> None:
        for name in ("errors", "draws", "n_cert", "priors_tried", "runs_tried"):
            count, least = getattr(self, name), int(name != "errors")
            if not (least <= count < math.inf and count == int(count)):
                raise ValueError(f"{name} must be a whole number, at least {least}, not {count}")
        if self.errors > self.draws:
            raise ValueError(f"{self.errors} errors cannot come from {self.draws} draws")
        if self.draws % self.n_cert:
            raise ValueError(f"{self.draws} draws are not whole passes over {self.n_cert} rows")
        if not 0 <= self.kl < math.inf:
            raise ValueError(f"kl must be finite and at least 0, not {self.kl}")
        if not (self.delta > 0 and self.delta_mc > 0 and self.delta + self.delta_mc < 1):
            raise ValueError("delta and delta_mc must be above 0, and their sum below 1")
        if self.catoni is not None and not 0 < self.catoni < math.inf:
            raise ValueError(f"catoni must be finite and above 0, not {self.catoni}")

    @property
    def confidence(self) -> float:
        """The probability with which the bound holds."""
        return 1 - (self.delta + self.delta_mc)

    @property
    def empirical_error(self) -> float:
        """The error on the certification rows, as sampled."""
        return self.errors / self.draws

    def __float__(self) -> float:
        on_these_rows = monte_carlo_bound(self)
        if self.catoni is not None:
            confidence = math.log(self.priors_tried) - math.log(self.delta)
            return catoni_bound(on_these_rows, (self.kl + confidence) / self.n_cert, self.catoni)
        confidence = math.log(2 * math.sqrt(self.n_cert) * self.priors_tried) - math.log(self.delta)
        return kl_inverse(on_these_rows, (self.kl + confidence) / self.n_cert)


def monte_carlo_bound(evidence: Certificate) -> float:
    """Bound the error on the certification rows, which the draws only sample."""
    sampling = math.log(2 * evidence.runs_tried) - math.log(evidence.delta_mc)
    return kl_inverse(evidence.empirical_error, sampling / evidence.draws)


def round_up(bound: float, places: int = 4) -> Decimal:
    """Round an upper bound for print, so that the printed number is still an upper bound."""
    return _rounded(bound, places, ROUND_CEILING)


def round_down(bound: float, places: int = 4) -> Decimal:
    """Round a lower bound for print, so that the printed number is still a lower bound."""
    return _rounded(bound, places, ROUND_FLOOR)


def _rounded(bound: float, places: int, direction: str) -> Decimal:
    every_float = Context(prec=400)
    return Decimal(repr(float(bound))).quantize(Decimal(1).scaleb(-places), direction, every_float)
