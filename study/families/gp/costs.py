"""Estimates of time and disk, for --dry-run and the progress bar. Iteration counts make them rough."""

from __future__ import annotations

from typing import TYPE_CHECKING

from study.families import Cost

if TYPE_CHECKING:
    from study.data.dataset import Description
    from study.families.gp.settings import GPSettings

LARGEST_EXACT_LML = 8000
"""Runs on more training rows than this report no `lml_exact`, unless their method is exact."""

# Seconds on one core of the machine in docs/results-gp.md.
_MULTIPLY_ADD = 5e-11
_ENTRY = 5e-9  # of the kernel; its gradient takes three times that
_KEPT_ENTRY = 8e-10
_BLOCK_ENTRY = 5e-8  # of a row's neighbour block: kernel, two factors and gradient
_EVALUATION = 2e-2
_WARM_UP_ROW = 3e-3

_CG_STEPS = {"cglb": 10, "cglb-expensive": 10, "neighbour": 15, "iterative": 100}
_SETTLES_WITHIN = {"exact": 30, "neighbour": 25}
_SHARING_A_FIT = 64


def fit(data: Description, settings: GPSettings) -> Cost:
    """Estimate one run."""
    n, test = settings.sizes(data.rows)
    method = settings.method
    conclusion = 3 * _evaluation(method, n, settings) + test * n * _ENTRY
    exact_lml = (n <= LARGEST_EXACT_LML) * _evaluation("exact", n, settings) / 3
    choices = 8 * (n + min(n, settings.n_inducing) * data.columns) * (method != "exact")
    stored = 2000 + choices + 4 * n * settings.n_neighbours * (method == "neighbour")
    if settings.hyperparameters == "exact":
        share = _training("exact", n, settings) / 20  # about that many runs use each fit
        return Cost(share + conclusion + exact_lml, stored, _SHARING_A_FIT, _SHARING_A_FIT)
    seconds = _training(method, n, settings) + (1 + 4 * settings.test_progress) * conclusion + exact_lml
    return Cost(seconds, stored + 100 * settings.max_iter)


def _training(method: str, n: int, settings: GPSettings) -> float:
    iterations = min(settings.max_iter, _SETTLES_WITHIN.get(method, settings.max_iter))
    return (
        1.2 * iterations * _evaluation(method, n, settings) + (method in _SETTLES_WITHIN) * n * _WARM_UP_ROW
    )


def _evaluation(method: str, n: int, settings: GPSettings) -> float:
    m, triangle = min(n, settings.n_inducing), n * n / 2
    if method == "exact":
        return _EVALUATION + 0.8 * n**3 * _MULTIPLY_ADD + 4 * triangle * _ENTRY
    seconds = _EVALUATION + n * m * (8 * m * _MULTIPLY_ADD + 4 * _ENTRY)
    if method != "sgpr":
        product = _KEPT_ENTRY if 8 * triangle <= settings.memory_mib * 2**20 else _ENTRY
        seconds += triangle * (4 * _ENTRY + _CG_STEPS.get(method, 0) * product)
    if method in ("osgpr", "cglb-expensive"):
        seconds += 2 * n * n * m * _MULTIPLY_ADD
    if method == "neighbour":
        seconds += n * (settings.n_neighbours + 1) ** 2 * (_BLOCK_ENTRY + m * _MULTIPLY_ADD)
    return seconds
