"""Storing scikit-learn's objects with skops, and deciding which of their types may be built again."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from boundlab.models.errors import InputError, listed

VARIABLE = "BOUNDLAB_TRUST"

_SCORES = ("chi2", "f_classif", "f_regression", "r_regression")
_HARMLESS = {
    "collections.OrderedDict",
    "functools.partial",  # the function in it is checked like any other
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
    "sklearn.feature_selection._mutual_info.mutual_info_regression",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils.validation.check_array",
    *(f"sklearn.feature_selection._univariate_selection.{name}" for name in _SCORES),
}
"""Beside what skops trusts. Whole packages cannot be: numpy has functions that run code."""

TREES = ("sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor", "sklearn.tree._tree.Tree")
"""These run no code either. skops leaves them out since wild indices would crash, so `loads` checks those."""


def dumps(value: Any, what: str) -> bytes:
    """Return an object with no pickle and no code, or raise InputError."""
    import skops.io

    try:
        return skops.io.dumps(value, compression=zipfile.ZIP_DEFLATED)
    except (TypeError, RecursionError, skops.io.exceptions.UnsupportedTypeException) as error:
        raise InputError(f"{what} cannot be saved: {error}") from None


def untrusted(stored: bytes, allowed: Iterable[str] = ()) -> list[str]:
    """Name the types in it that are neither harmless nor `allowed`, by their own name or their package's."""
    import skops.io

    starts, found = tuple(f"{name}." for name in allowed), skops.io.get_untrusted_types(data=stored)
    return sorted(name for name in {*found} - _HARMLESS if not f"{name}.".startswith(starts))


def packages(types: Iterable[str]) -> list[str]:
    """Name the packages that some types come from."""
    return sorted({name.partition(".")[0] for name in types})


def loads(stored: bytes, what: str, allowed: Iterable[str] = ()) -> Any:
    """Undo `dumps`. A type that is not trusted raises ValueError, and is never built."""
    import skops.io

    try:
        if others := untrusted(stored, allowed):
            raise UntrustedError(what, others)
        found = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
        if not all(_is_sound(tree, width) for tree, width in _trees(found)):
            raise InputError(
                f"{what} is damaged: a tree points outside itself or its columns. Save it again."
            )
        return found
    except ImportError as error:
        raise InputError(f"{what} needs the module {error.name!r}. Install it, or set PYTHONPATH.") from None
    except (TypeError, AttributeError, zipfile.BadZipFile) as error:
        raise ValueError(f"{what} cannot be loaded: {error}") from None


def _trees(root: Any) -> Iterator[tuple[Any, int]]:
    """Yield each tree within an object, and the number of columns that it will be given."""
    waiting, seen = [(root, 0)], set()
    while waiting:
        value, width = waiting.pop()
        if (id(value), width) in seen or callable(value):
            continue
        seen.add((id(value), width))
        if f"{type(value).__module__}.{type(value).__name__}" in TREES:
            yield value, width
        elif isinstance(value, np.ndarray):
            waiting += [(part, width) for part in (value.flat if value.dtype == object else ())]
        elif isinstance(value, dict | list | tuple):
            waiting += [(part, width) for part in (value.values() if isinstance(value, dict) else value)]
        elif state := getattr(value, "__dict__", None):
            own = state.get("n_features_in_", 0) if _holds_trees(type(value)) else 0
            waiting.append((state, min(own, width or own)))


def _holds_trees(kind: type) -> bool:
    """Say whether an estimator hands its rows to its trees unchecked."""
    holders = {"BaseDecisionTree", "BaseGradientBoosting", "BaseHistGradientBoosting"}
    return any(each.__name__ in holders for each in kind.__mro__)


def _is_sound(tree: Any, width: int) -> bool:
    """Say whether every path through it reads columns that exist, and ends in a leaf."""
    if hasattr(tree, "nodes"):
        nodes, bitsets = tree.nodes, tree.raw_left_cat_bitsets
        left, right, column = nodes["left"], nodes["right"], nodes["feature_idx"]
        splits, used = nodes["is_leaf"] == 0, nodes["bitset_idx"][nodes["is_categorical"] > 0]
        if bitsets.shape[1:] != (8,) or (used >= len(bitsets)).any():
            return False
    else:
        left, right, column = tree.children_left, tree.children_right, tree.feature
        splits = left != -1
    onward = (np.minimum(left, right) > np.arange(len(left))) & (np.maximum(left, right) < len(left))
    return len(left) > 0 and bool((onward & (column >= 0) & (column < width))[splits].all())


def allowed_by_user() -> list[str]:
    """Return the types and packages in the environment's variable, which a server reads too."""
    return os.environ.get(VARIABLE, "").replace(",", " ").split()


class UntrustedError(InputError):
    """A stored object holds types that the user has not allowed."""

    def __init__(self, what: str, types: list[str]) -> None:
        self.types = types
        super().__init__(
            f"{what} holds {listed(types)}, whose code would run on what the bundle says. If you trust "
            f"whoever made the bundle, allow that with {VARIABLE}={','.join(packages(types))} in the "
            "environment, or with load(..., trust=[...])."
        )
