"""Gaussian-process regression: one stage fits the model, brackets its marginal likelihood and tests it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from boundlab.bounds.promise import lower_text, upper_text
from boundlab.models.errors import InputError
from boundlab.models.gp.cost import Speed
from boundlab.models.gp.methods import LARGEST_EXACT_LML, MOST_EXACT_ROWS, UNPROVED
from study.families import Cost, Family, Stage
from study.families.base import deferred
from study.families.gp.metrics import LABELS, METRICS
from study.families.gp.settings import GPSettings

if TYPE_CHECKING:
    from study.data.dataset import Dataset, Description

_SHARING_A_FIT = 64
_NUMBER = r"[+-]?[0-9]+(\.[0-9]+)?"


def _cost(data: Description, settings: GPSettings) -> Cost:
    """Estimate one run, for --dry-run and the progress bar. Its count of iterations is a guess."""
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


FIT = Stage(
    "fit",
    version=2,
    reads=lambda settings: tuple(GPSettings.model_fields),
    compute="study.families.gp.stages:fit",
    cost=_cost,
    shape=GPSettings.shape,
)


class GP(Family):
    settings, stages, metrics, labels, report = GPSettings, (FIT,), METRICS, LABELS, "gp"
    classifies = False
    check_code = deferred("study.families.gp.stages:check_code")
    export = deferred("study.families.gp.stages:export")

    def check_data(self, dataset: Dataset) -> None:
        name, target = dataset.description.name, dataset.target
        words = [] if target.dtype.kind in "biuf" else target[~target.str.fullmatch(_NUMBER)].tolist()
        if words:
            raise InputError(
                f"the target {target.name!r} of {name} is not a column of numbers: it holds {words[0]!r}. "
                "Name one with --target, or use boundlab certify for classes."
            )
        dataset.check_inputs()

    def check_run(self, data: Description, settings: GPSettings) -> None:
        train, _ = settings.sizes(data.rows)
        if train < 2:
            raise InputError(
                f"{data.name} has too few rows: of {data.rows:,}, training would get {train}. Bring more "
                "rows, or lower test_fraction."
            )
        if "exact" in (settings.method, settings.hyperparameters) and train > MOST_EXACT_ROWS:
            raise InputError(
                f"the exact GP takes at most {MOST_EXACT_ROWS:,} rows, and {data.name} would give it "
                f"{train:,}. Set max_rows, or use method=neighbour with hyperparameters=own."
            )

    def rehearsals(self, settings: GPSettings) -> list[tuple[int, GPSettings]]:
        """Take a few iterations. A share of `max_iter` would not do, since most fits converge long before."""
        lengths = [min(5, settings.max_iter // 9), min(15, settings.max_iter // 3)]
        cheap = [(n, settings.model_copy(update={"max_iter": n, "test_progress": False})) for n in lengths]
        return cheap if settings.hyperparameters == "own" and lengths[0] else []

    def warnings(self, dataset: Dataset, settings: GPSettings) -> list[str]:
        return [] if settings.kernel == "matern32" else [UNPROVED]

    def describe(self, settings: GPSettings, metrics: Mapping[str, float]) -> str:
        lines = [
            f"The log marginal likelihood of its {metrics['n_train']:,.0f} training rows lies between "
            f"{lower_text(metrics['lml_lower'], 1)} and {upper_text(metrics['lml_upper'], 1)} nats."
            + (f" Its exact value is {metrics['lml_exact']:.1f}." if "lml_exact" in metrics else "")
        ]
        if "lml_estimate" in metrics:
            lines.append(f"The iterative estimate, which is no bound, is {metrics['lml_estimate']:.1f}.")
        if "rmse" in metrics:
            lines.append(
                f"On the standardised target: test RMSE {metrics['rmse']:.3g}, NLPD {metrics['nlpd']:.3f}."
            )
        if not metrics["converged"]:
            lines.append(
                f"The optimiser ended at its best point without converging (max_iter={settings.max_iter})."
            )
        return "\n".join(lines)
