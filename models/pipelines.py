"""Keeping held-out rows from the earlier steps of a scikit-learn Pipeline."""

import inspect
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from boundlab.models.errors import InputError


def refuse_learning_steps(estimator: object, advice: str) -> None:
    """Raise InputError from an estimator's `fit`, if a Pipeline has just fitted a step to all of its rows.

    scikit-learn does not tell a step what came before it, so this looks for a Pipeline among the callers.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self") if frame.f_code.co_name.startswith("fit") else None
        for name, step in caller.steps[:-1] if isinstance(caller, Pipeline) else []:
            if _learns(step):
                raise InputError(
                    f"The Pipeline's step {name!r} learns from all rows, even those that "
                    f"{type(estimator).__name__} holds out, so its bound would be untrue. {advice}"
                )


def _learns(step: Any) -> bool:
    if isinstance(step, Pipeline):
        return any(_learns(part) for _, part in step.steps)
    if isinstance(step, FeatureUnion):
        return any(_learns(part) for _, part in step.transformer_list)
    if isinstance(step, ColumnTransformer):
        return _learns(step.remainder) or any(_learns(part) for _, part, _ in step.transformers)
    return not isinstance(step, str | FrozenEstimator | None) and not _is_stateless(step)


def _is_stateless(step: Any) -> bool:
    """Such as FunctionTransformer, Normalizer and HashingVectorizer."""
    return hasattr(step, "__sklearn_tags__") and not step.__sklearn_tags__().requires_fit
