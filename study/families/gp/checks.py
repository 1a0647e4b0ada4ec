"""Refusing, before anything runs, a table or a setting that a GP cannot use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from boundlab.models.gp.methods import UNPROVED
from study.errors import InputError

if TYPE_CHECKING:
    from study.data.dataset import Dataset, Description
    from study.families.gp.settings import GPSettings

MOST_EXACT_ROWS = 20_000  # two n x n matrices are then 6 GiB


def check_data(dataset: Dataset) -> None:
    """Refuse a target that is not a number, and inputs that say nothing."""
    name, target = dataset.description.name, dataset.target
    if (
        target.dtype.kind not in "biuf"
        and not (digits := target.str.fullmatch(r"[+-]?[0-9]+(\.[0-9]+)?")).all()
    ):
        raise InputError(
            f"the target {target.name!r} of {name} is not a column of numbers: it holds "
            f"{target[~digits].iloc[0]!r}. Name one with --target, or use boundlab certify for classes."
        )
    dataset.check_inputs()


def check_run(data: Description, settings: GPSettings) -> None:
    """Refuse a split with nothing to learn from, and an exact GP that would not fit in memory."""
    train, _ = settings.sizes(data.rows)
    if train < 2:
        raise InputError(
            f"{data.name} has too few rows: of {data.rows:,}, training would get {train}. Bring more rows, "
            "or lower test_fraction."
        )
    if "exact" in (settings.method, settings.hyperparameters) and train > MOST_EXACT_ROWS:
        raise InputError(
            f"the exact GP takes at most {MOST_EXACT_ROWS:,} rows, and {data.name} would give it {train:,}. "
            "Set max_rows, or use method=neighbour with hyperparameters=own."
        )


def warnings(dataset: Dataset, settings: GPSettings) -> list[str]:
    """Say when the bracket rests on measured rounding errors."""
    return [] if settings.kernel == "matern32" else [UNPROVED]
