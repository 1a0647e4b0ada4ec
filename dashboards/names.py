"""Plain names for settings and results, and one spelling for each of their values."""

import json
from typing import Any

import pandas as pd

MOST_LEVELS = 12
"""A setting with more values than this is shown as a range."""

_PLAIN = {
    "certificate_single": "Single-run certificate",
    "holdout_bound": "Hold-out bound",
    "majority_error": "Majority-class error",
    "prior_mean_error": "Test error of the prior's mean",
    "empirical_error": "Sampled error",
    "kl": "KL (nats)",
    "kl_weight": "KL weight",
    "lr": "Learning rate",
    "prior_lr": "Prior learning rate",
    "n_cert": "Certification rows",
    "n_train": "Training rows",
    "n_test": "Test rows",
    "delta_mc": "Monte Carlo delta",
    "p_min": "Probability floor",
    "pre_prior": "Pre-prior",
    "dataset": "Data set",
    "lower_per_row": "LML lower bound per row",
    "upper_per_row": "LML upper bound per row",
    "exact_per_row": "Exact LML per row",
    "lml_lower": "LML lower bound",
    "lml_upper": "LML upper bound",
    "lml_exact": "Exact LML",
    "lml_estimate": "LML estimate (no bound)",
    "rmse": "Test RMSE",
    "nlpd": "Test NLPD",
    "noise": "Learnt noise variance",
    "n_inducing": "Inducing points M",
    "n_neighbours": "Neighbours",
    "max_iter": "Most iterations",
    "tol": "Tolerance",
    "cg_steps": "CG steps",
    "cg_tolerance": "CG tolerance",
    "cg_warm_start": "CG warm start",
    "max_cg_steps": "Most CG steps",
}


def plain(name: str) -> str:
    """Return a column's name as a reader would say it."""
    return _PLAIN.get(name) or name.replace("_", " ").capitalize()


def value_text(value: Any) -> str:
    """Spell a setting's value as a study file would, with every digit."""
    if isinstance(value, list | dict):
        return json.dumps(value)
    if pd.isna(value):
        return "null"
    if pd.api.types.is_bool(value):
        return str(value).lower()
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def respelt(text: str) -> str:
    """Return a value that someone typed, such as 1e-3, in that spelling."""
    try:
        return text if text.isdigit() else value_text(float(text))
    except ValueError:
        return text


def is_numeric(column: pd.Series) -> bool:
    """Say whether a column holds numbers."""
    return column.dtype.kind in "iuf"


def is_continuous(column: pd.Series) -> bool:
    """Say whether a column holds too many different numbers to list."""
    return is_numeric(column) and column.nunique() > MOST_LEVELS


def levels(column: pd.Series) -> pd.Series:
    """Return a column's values as ordered categories of text."""
    codes, values = pd.factorize(column, sort=is_numeric(column), use_na_sentinel=False)
    texts = [value_text(value) for value in values]
    order = list(dict.fromkeys(texts if is_numeric(column) else sorted(texts)))
    return pd.Series(pd.Categorical(texts, order).take(codes), column.index)
