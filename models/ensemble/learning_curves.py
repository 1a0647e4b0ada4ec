"""Choosing the prior's share of the rows, and the bound, from what the search saw of prior rows alone."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainccinv, expit, logit

from boundlab.bounds.catoni import catoni_bound
from boundlab.bounds.kl import kl_inverse

FIRST_SHARE = 0.4
"""Of the training rows. The search sees these, and the prior gets at least these."""

_SHARES = [share / 100 for share in range(round(100 * FIRST_SHARE), 95, 5)]
_CONSTANTS = np.geomspace(1e-3, 12, 60).tolist()
_USUAL_SLOPE = 0.15
_DOUBT = 0.2  # in the log-odds of a forecast error, beside that of sampling


@dataclass(frozen=True)
class Curve:
    """A learning curve: `error` after `rows` rows, seen on `scored` rows, and falling as rows ** -slope."""

    error: float
    rows: int
    scored: int
    slope: float

    def at(self, rows: float) -> float:
        """Forecast the error after that many rows. It is never exactly 0, which no sample can show."""
        smoothed = (self.error * self.scored + 0.5) / (self.scored + 1)
        return smoothed * (max(rows, self.rows) / self.rows) ** -self.slope


def slope(loss: float, loss_with_fewer: float, share: float, errors: float) -> float:
    """Estimate a curve's slope from the loss with a `share` of the rows. Few errors say little about it."""
    seen = math.log(max(loss_with_fewer, 1e-9) / max(loss, 1e-9)) / -math.log(share)
    trust = errors / (errors + 20)
    flattened = 0.9 * min(max(seen, 0), 0.8)  # curves flatten as they near the noise in the labels
    return trust * flattened + (1 - trust) * _USUAL_SLOPE


def best_share(curve: Curve, rows: int, delta: float) -> float:
    """Return the prior's share of the rows that should give the least certificate."""

    def forecast(share: float) -> float:
        return kl_inverse(curve.at(share * rows), -math.log(delta) / ((1 - share) * rows))

    return min((share for share in _SHARES if share == FIRST_SHARE or (1 - share) * rows >= 20), key=forecast)


def best_holdout_share(curve: Curve, rows: int, units: int, delta: float, most: float) -> float:
    """Return the share, up to `most`, that should give the least exact bound on the other `units`."""

    def forecast(share: float) -> float:
        error, held = curve.at(share * rows), (1 - share) * units
        return betainccinv(error * held + 1, (1 - error) * held, delta)

    shares = (
        share for share in _SHARES if share == FIRST_SHARE or ((1 - share) * units >= 20 and share <= most)
    )
    return min(shares, key=forecast)


def best_bound(curve: Curve, prior_rows: int, n_cert: int, delta: float) -> float | None:
    """Return the constant for Catoni's bound, or None if PAC-Bayes-kl should be tighter on average.

    Catoni's is the tighter near the error that its constant suits, and the looser far from it.
    """
    error = curve.at(prior_rows)
    spread = math.sqrt(_DOUBT**2 + (1 / curve.scored + 1 / n_cert) / (error * (1 - error)))
    errors = expit(logit(error) + min(spread, 2) * np.array([-1.28, -0.52, 0, 0.52, 1.28])).tolist()
    budget = -math.log(delta) / n_cert
    forecasts: dict[float | None, float] = {
        constant: sum(catoni_bound(q, budget, constant) for q in errors) for constant in _CONSTANTS
    }
    forecasts[None] = sum(kl_inverse(q, budget + math.log(2 * math.sqrt(n_cert)) / n_cert) for q in errors)
    return min(forecasts, key=forecasts.__getitem__)
