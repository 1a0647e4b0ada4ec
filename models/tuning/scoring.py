"""The scores of a search: those that the user names, or else one that suits the claims."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.metrics import check_scoring, get_scorer_names

from boundlab.models.claims import Measure, kinds
from boundlab.models.errors import InputError, unknown
from boundlab.models.tuning.space import plain


def suited(estimator: Any, claimed: Sequence[Measure]) -> str | None:
    """Name the score for the claims that the user has named, or return None for the estimator's own."""
    if not claimed or claimed[0] == kinds.Error():
        return None
    if claimed[0].target == "quantity":
        return "neg_mean_absolute_error"
    return "neg_log_loss" if hasattr(estimator, "predict_proba") else "balanced_accuracy"


def scorers(estimator: Any, scoring: Any, refit: Any) -> tuple[str, dict[str, Any]]:
    """Name the score that ranks, and return all scorers with that one first."""
    if isinstance(scoring, list | tuple | set | Mapping):
        named = dict(scoring) if isinstance(scoring, Mapping) else {name: name for name in sorted(scoring)}
        if refit not in named:
            raise InputError(f"with several scores, refit must name the one that ranks: {', '.join(named)}.")
        named, title = {refit: named[refit]} | named, refit
    elif refit is not True:
        raise InputError("refit must be True, since the bounds are about the winner once it is refitted.")
    else:
        named, title = {"score": scoring}, plain(getattr(scoring, "__name__", scoring) or "score")
    for each in named.values():
        if isinstance(each, str) and each not in get_scorer_names():
            raise InputError(unknown("scoring", each, get_scorer_names()))
    return title, {name: check_scoring(estimator, each) for name, each in named.items()}
