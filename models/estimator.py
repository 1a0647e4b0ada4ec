"""A user's fitted scikit-learn estimator, as a function that answers every row, and as part of a bundle."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from boundlab.bounds.coverage import interval
from boundlab.models import trust
from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError, listed
from boundlab.models.tabular.columns import LOST_IN_CSV, as_cells, instants, label_codes, numbers, texts
from boundlab.models.tabular.frames import with_columns
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.refusals import in_parts

ESTIMATOR = "estimator.safetensors"

Floats = NDArray[np.float64]
Shape = Literal["frame", "array", "texts"]

_GAPS = ["", "?", *LOST_IN_CSV]
_MOST_REFUSALS = 100  # with no answer among them


@dataclass(frozen=True)
class Form:
    """How the estimator met its rows. New ones get the same form, whatever file or server they come from.

    Attributes:
        dtypes: Of each column.
        gaps: For a column of text, the word such as "None" that stands for every gap. A server reads those
            words as gaps, so the model that is certified must not tell them apart either.
        values: For a column of categories, or of what a file would not keep as it is, those that it had.
    """

    shape: Shape
    dtypes: dict[str, str]
    gaps: dict[str, str]
    values: dict[str, list[Any]]

    @classmethod
    def of(cls, table: pd.DataFrame, preprocessing: Preprocessing, shape: Shape, categories: bool) -> Self:
        """Learn it from the learning rows. With `categories`, text becomes pandas' categories."""
        dtypes, gaps, values = {name: str(dtype) for name, dtype in table.dtypes.items()}, {}, {}
        for name in preprocessing.columns:
            if preprocessing.kind(name) in ("number", "date", "image"):
                continue
            column = table[name].astype("category").cat.remove_unused_categories()
            seen = [v if isinstance(v, int | float) else str(v) for v in column.cat.categories.tolist()]
            words = as_cells(table[name].dropna())[lambda cells: texts(cells).fillna("").isin(_GAPS)]
            if len(words) > column.isna().sum():
                gaps[name] = words.mode()[0]
            dtypes[name] = "category" if categories else dtypes[name]
            is_padded = 2 * len(seen) <= len(column) and any(str(v) != str(v).strip() for v in seen)
            if dtypes[name] == "category" or is_padded or not all(isinstance(v, str) for v in seen):
                values[name] = seen
        return cls(shape, dtypes, gaps, values)

    def __call__(self, typed: pd.DataFrame, preprocessing: Preprocessing) -> Any:
        """Return typed rows as the estimator takes them. A column that is left out is all zeros.

        A column of images gives way to its features, which come last: NAME_0, NAME_1 and so on.
        """
        typed, numeric = typed.reset_index(drop=True), preprocessing.of_kind("number")
        table = pd.DataFrame(numbers(typed[numeric]), columns=numeric)
        table, others = table.reindex(columns=list(self.dtypes), fill_value=0.0), {}
        for name, dtype in self.dtypes.items():
            if (kind := preprocessing.kind(name)) == "date":
                others[name] = instants(typed[name])
            elif kind == "image":
                continue
            elif kind not in ("number", "left out"):
                others[name] = self._words(typed[name], name)
            elif dtype != "float64" and self.shape == "frame":
                others[name] = _as_before(table[name], dtype)
        table = with_columns(table, others)
        for encoder in (each for each in preprocessing.encoders if each.kind == "image"):
            features = pd.DataFrame(encoder.encode(typed)).add_prefix(f"{encoder.columns[0]}_")
            table = pd.concat([table.drop(columns=encoder.columns), features], axis=1)
        if self.shape == "frame":
            return table
        return table.iloc[:, 0].to_numpy(object) if self.shape == "texts" else table.to_numpy()

    def _words(self, column: pd.Series, name: str) -> pd.Series:
        cells = as_cells(column).astype(object)
        cells = cells.mask(texts(column).fillna("").isin(_GAPS), self.gaps.get(name, np.nan))
        if (values := self.values.get(name)) is None:
            return cells.astype(self.dtypes[name] if self.dtypes[name] == "str" else object)
        places = label_codes(cells.dropna(), values)
        known = pd.Series(pd.Categorical.from_codes(places, values), cells.dropna().index)
        known = known.reindex(cells.index)
        return known if self.dtypes[name] == "category" else known.astype(object).fillna(cells)


def _as_before(column: pd.Series, dtype: str) -> pd.Series:
    """Give numbers their first type again, unless that would change one of them."""
    kind = pd.api.types.pandas_dtype(dtype).kind
    if kind == "f":
        return column.astype(dtype)
    if kind not in "biu" or not (column.abs() < 2**53).all():
        return column
    found = column.astype(dtype.lower().replace("boolean", "bool"))
    return found if (found == column).all() else column


@dataclass(frozen=True, eq=False)
class Estimator:
    """`labels` are what the estimator calls each class of the table, or None for a quantity.

    A row that the estimator refuses, such as one of a new category, gets the `usual` answer: each class's
    share or the median. So the model answers every row, and its bounds count those too.
    """

    fitted: Any
    preprocessing: Preprocessing
    form: Form
    labels: list[Any] | None
    usual: list[float]

    def said(self, typed: pd.DataFrame) -> tuple[NDArray[Any], Floats]:
        """Return each row's quantity or the place of its label, and each label's probability.

        Margins become probabilities by softmax, and an estimator with neither is sure of its answer.
        """
        given, refusals = self.form(typed, self.preprocessing), list[str]()
        found = np.empty((len(typed), 1 + len(self.labels or ())))
        for rows, answers in in_parts(lambda rows: self._answers(given[rows]), 0, len(typed)):
            if not isinstance(answers, str):
                found[rows] = answers
                continue
            found[rows] = np.r_[np.argmax(self.usual), self.usual] if self.labels else self.usual
            refusals.append(answers)
            if len(refusals) == rows.stop == _MOST_REFUSALS:
                raise InputError(f"the estimator refuses the rows: {refusals[0]}")
        if refusals:
            warnings.warn(
                f"The estimator refuses {len(refusals):,} of {len(typed):,} rows, which get the "
                f"{'most common label' if self.labels else 'median'}: {refusals[0]}",
                stacklevel=2,
            )
        return found[:, 0].astype(np.int64 if self.labels else float), found[:, 1:]

    def _answers(self, given: Any) -> Floats:
        fitted, said = self.fitted, np.ravel(self.fitted.predict(given))
        if self.labels is None:
            found = said.astype(float)[:, None]
        else:
            places, own = (label_codes(pd.Series(each), self.labels) for each in (said, fitted.classes_))
            chances = np.zeros((len(said), len(self.labels)))
            if hasattr(fitted, "predict_proba"):
                chances[:, own] = fitted.predict_proba(given)
            elif hasattr(fitted, "decision_function"):
                margins = fitted.decision_function(given)
                chances[:, own] = softmax(np.c_[0 * margins, margins] if margins.ndim == 1 else margins, 1)
            else:
                chances[np.arange(len(said)), places] = 1
            found = np.c_[np.where(places < 0, np.nan, places), chances]
        if not np.isfinite(found).all():
            raise ValueError("its answer is not finite, or is none of the labels")
        return found

    def to_files(self) -> dict[str, dict[str, Any]]:
        """Return its part of a bundle, or raise InputError."""
        stored, types = storable(self.fitted)
        used = ["numpy", "pandas", "scipy", "sklearn", "skops", *trust.packages(types)]
        about = {"form": asdict(self.form), "labels": self.labels, "usual": self.usual}
        return {
            ESTIMATOR: {"skops": np.frombuffer(stored, np.uint8)},
            "model.json": about | {"versions": _versions(used), "untrusted": types},
            "preprocessing.json": self.preprocessing.to_json(),
        }

    @classmethod
    def from_files(cls, bundle: Bundle, allowed: Sequence[str] = ()) -> Self:
        """Undo `to_files`, and warn of libraries whose versions differ."""
        from sklearn.exceptions import InconsistentVersionWarning

        about, allowed = bundle["model.json"], [*allowed, *trust.allowed_by_user(), *trust.TREES]
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            fitted = trust.loads(bundle[ESTIMATOR]["skops"].tobytes(), "the bundle's estimator", allowed)
        then, now = about["versions"], _versions(about["versions"])
        if others := [f"{name} {then[name]} (here {now[name]})" for name in now if now[name] != then[name]]:
            warnings.warn(
                f"The estimator was saved with {', '.join(others)}, and may answer otherwise here. "
                "`boundlab verify` with its table checks that.",
                stacklevel=2,
            )
        preprocessing = Preprocessing.from_json(bundle["preprocessing.json"])
        return cls(fitted, preprocessing, Form(**about["form"]), about["labels"], about["usual"])


def storable(estimator: Any) -> tuple[bytes, list[str]]:
    """Return it as skops stores it, and the types that its user must allow. Or raise InputError."""
    types = trust.untrusted(stored := trust.dumps(estimator, "the estimator"), trust.TREES)
    paths = {name: name.rpartition(".") for name in types}
    lost = [name for name, (module, _, own) in paths.items() if not hasattr(sys.modules.get(module), own)]
    if lost:
        raise InputError(
            f"the estimator holds {listed(lost)}, which a bundle could not find again. Define each at the "
            "top of a module, with def or class."
        )
    return stored, types


def _versions(names: Iterable[str]) -> dict[str, str]:
    """Return those of the packages that are imported, and import none."""
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    return {name: str(version) for name, version in found.items() if version}


class Quantities:
    """A tuned regressor, as `boundlab.load` returns it. `bundle` is the one that it came from, if any."""

    def __init__(self, estimator: Estimator, summary: dict[str, Any], bundle: Bundle | None = None) -> None:
        self._estimator, self.summary_, self.bundle = estimator, summary, bundle
        self.preprocessing = estimator.preprocessing

    def predict(self, X: Any) -> Floats:
        """Return each row's quantity."""
        return self.predict_table(X)["prediction"].to_numpy(copy=True)

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return `prediction`, and `lower` and `upper` where a coverage is promised."""
        return self.answer(typed_rows(X, self.preprocessing))[0]

    def answer(self, table: pd.DataFrame, *, bounds: bool = False) -> tuple[pd.DataFrame, int, int]:
        """Return that for rows that are already typed. It has no `bounds`, and none of a GP's counts."""
        found = pd.DataFrame({"prediction": (said := self._estimator.said(table)[0])})
        if (width := self.summary_["half_width"]) is not None:
            found["lower"], found["upper"] = interval(said, np.full(len(said), width))
        return found, 0, 0
