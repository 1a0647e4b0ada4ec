"""The results of runs of any family: which ranks them, and how each is rounded."""

from collections.abc import Iterable

import pandas as pd

from bounds.certificate import round_down, round_up

RANKING = ("certificate", "lower_per_row", "validation_loss", "validation_error")
"""What may choose a run, in order of preference. None reads the test set."""

_UPPER = (
    "certificate",
    "certificate_single",
    "holdout_bound",
    "majority_bound",
    "lml_upper",
    "upper_per_row",
)
_LOWER = ("lml_lower", "lower_per_row", "bound", "confidence")
_ERRORS = ("_error", "_per_row", "_loss", "rmse", "nlpd")
_HEADLINES = {
    "certificate": ["certificate", "test_error", "holdout_bound", "majority_error"],
    "lower_per_row": ["lower_per_row", "upper_per_row", "rmse", "nlpd"],
}


def with_rates(runs: pd.DataFrame) -> pd.DataFrame:
    """Add a GP's bracket in nats per training row."""
    sides = [side for side in ("lower", "exact", "upper") if {f"lml_{side}", "n_train"} <= set(runs.columns)]
    return runs.assign(**{f"{side}_per_row": runs[f"lml_{side}"] / runs["n_train"] for side in sides})


def present(runs: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Name those of the columns in which some run has a value."""
    return [name for name in columns if name in runs and runs[name].notna().any()]


def more_is_better(measure: str) -> bool:
    """Say which way a measure ranks runs."""
    return measure in _LOWER


def ranked(runs: pd.DataFrame, measure: str | None = None) -> pd.DataFrame:
    """Sort runs, best first, by a measure or else by their family's own."""
    by = [measure] if measure else present(runs, RANKING)
    return runs.sort_values(by, ascending=[not more_is_better(name) for name in by], kind="stable")


def headlines(runs: pd.DataFrame) -> list[str]:
    """Name the few results that say most about these runs."""
    first = next(iter(present(runs, RANKING)), "")
    return present(
        runs, _HEADLINES.get(first, ["validation_loss", "validation_error", "test_error", "seconds"])
    )


def measure_text(name: str, value: float) -> str:
    """Print a result. An upper bound rounds up and a lower bound down, so that each stays true."""
    if pd.isna(value):
        return ""
    if name in _UPPER or name in _LOWER:
        return str((round_up if name in _UPPER else round_down)(value))
    if name.endswith(_ERRORS) or name == "lml_exact":
        return f"{value:.4f}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def as_shown(column: pd.Series) -> pd.Series:
    """Round a column of bounds as `measure_text` would, but all at once. Leave any other column as it is."""
    if column.name in _LOWER:
        return -_rounded_up(-column)
    return _rounded_up(column) if column.name in _UPPER else column


def _rounded_up(bounds: pd.Series) -> pd.Series:
    nearest = (bounds * 10_000).round()
    return (nearest + (nearest / 10_000 < bounds)) / 10_000
