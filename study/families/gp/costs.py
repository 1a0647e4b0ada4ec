"""Estimates of time and disk, for --dry-run and the progress bar. Iteration counts make them rough."""

from __future__ import annotations

from typing import TYPE_CHECKING

from boundlab.models.gp.cost import Speed
from boundlab.models.gp.methods import LARGEST_EXACT_LML
from study.families import Cost

if TYPE_CHECKING:
    from study.data.dataset import Description
    from study.families.gp.settings import GPSettings

_SHARING_A_FIT = 64


def fit(data: Description, settings: GPSettings) -> Cost:
    """Estimate one run."""
    (n, test), method = settings.sizes(data.rows), settings.method
    speed = Speed(inducing=min(n, settings.n_inducing), neighbours=settings.n_neighbours)
    conclusion = 0.06 + speed.setup(method, n) + speed.bracket(method, n) + test * speed.prediction(method, n)
    exact_lml = speed.bracket("exact", n) if n <= LARGEST_EXACT_LML else 0
    choices = 8 * (n + speed.inducing * data.columns) * (method != "exact")
    stored = 2000 + choices + 4 * n * settings.n_neighbours * (method == "neighbour")
    if settings.hyperparameters == "exact":
        share = speed.training("exact", n, settings.max_iter) / 20  # about that many runs use each fit
        return Cost(share + conclusion + exact_lml, stored, _SHARING_A_FIT, _SHARING_A_FIT)
    seconds = speed.training(method, n, settings.max_iter) + (1 + 4 * settings.test_progress) * conclusion
    return Cost(seconds + exact_lml, stored + 100 * settings.max_iter)
