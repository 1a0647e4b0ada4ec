"""Claims about any model, from its answers on rows that it has not seen."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.bundle import EVIDENCE, SUMMARY, Bundle
from boundlab.models.claims import wording
from boundlab.models.claims.evidence import NO_ANSWER, WRONG, Answers, Codes, Evidence, Floats, Population
from boundlab.models.claims.judging import judge
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.claims.thresholds import needs_pilot
from boundlab.models.errors import InputError, listed
from boundlab.models.streams import stream_seed
from boundlab.models.tabular.columns import as_cells, label_codes
from boundlab.models.tabular.diagnostics import copied_rows
from boundlab.models.tabular.fingerprint import describe_table, json_labels
from boundlab.models.tabular.frames import as_frame, is_frame
from boundlab.models.tabular.schema import Schema

LEAST_ROWS = 10
_MOST_LABELS = 1000
_PILOT_SHARE, _MOST_PILOT = 0.02, 200


@dataclass(frozen=True)
class Audit:
    """The result of an audit.

    `summary` is what `boundlab audit --json` prints, and `str` gives it in words.
    """

    summary: dict[str, Any]
    _data: dict[str, Any]
    _evidence: Evidence

    @property
    def claims(self) -> list[dict[str, Any]]:
        """Each claim, with its `bound`."""
        return self.summary["claims"]

    @property
    def certificate(self) -> float | None:
        """The bound on the overall error, if that was claimed."""
        return self.summary["certificate"]

    @property
    def threshold(self) -> float | None:
        """The score from which the model must give the required label, or any answer at all."""
        return self.summary["threshold"]

    @property
    def warnings(self) -> list[str]:
        """The reasons to be careful."""
        return self.summary["warnings"]

    def bundle(self) -> Bundle:
        """Gather all that `boundlab verify` needs."""
        return Bundle(
            "audit", {SUMMARY: self.summary, "data.json": self._data, EVIDENCE: self._evidence.to_arrays()}
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a bundle to a folder that is absent or empty."""
        self.bundle().write(Path(folder))

    def __str__(self) -> str:
        parts = [wording.statement(self.summary), wording.requirement_text(self.summary)]
        parts += [
            " ".join(wording.assumptions(self.summary)),
            *(f"Warning: {text}" for text in self.warnings),
        ]
        return "\n\n".join(filter(None, parts))


def audit(
    model: Any,
    X: Any,
    y: Any,
    *,
    claims: Sequence[str] = (),
    require: str | None = None,
    by: Sequence[str] = (),
    group: str | None = None,
    confidence: float = 0.965,
) -> Audit:
    """Bound a fitted classifier's error, recall or precision. It must not have seen these rows.

    Args:
        model: Anything with `predict`. A requirement needs `predict_proba` or `decision_function`.
        claims: "error" (the default), "recall:LABEL" or "precision:LABEL". They all hold together.
        require: Such as "recall:bad>=0.8", which picks a threshold, or "error<=0.05", which abstains.
        by: Columns of X, for each of whose values the claims are made too.
        group: The column of X that tells which rows belong together, such as a patient's.

    A model that lists its `feature_names_in_` gets only those, so X may hold more for `by` and `group`.
    """
    options = ClaimOptions(claims, require, by, group, None, confidence)
    table = (as_frame(X) if is_frame(X) else pd.DataFrame(index=range(np.shape(X)[0]))).rename(columns=str)
    target = pd.Series(np.ravel(y), name=str(getattr(y, "name", None) or "target"))
    if len(target) != len(table) or target.isna().any():
        raise InputError(f"y must have a label for each of the {len(table):,} rows of X, and no gap.")
    truth, classes = pd.factorize(target.to_numpy(), sort=True)
    labels = json_labels(classes)
    if isinstance(X, pd.DataFrame) and {*getattr(model, "feature_names_in_", [None])} <= {*X.columns}:
        X = X[list(model.feature_names_in_)]
    usual, warnings = predicted_codes(
        pd.Series(np.ravel(model.predict(X))), labels, abstains=getattr(model, "abstains", False)
    )
    requirement = options.requirement(labels)
    answers = Answers.of(_scores(model, X, labels), requirement, usual) if requirement else Answers(usual)
    typed = Schema("X, row").apply(table.reset_index(drop=True))[0] if table.shape[1] else table
    return audit_answers(typed, truth, answers, options, describe_table(typed, target, labels), warnings)


def audit_answers(
    table: pd.DataFrame,
    truth: Codes,
    answers: Answers,
    options: ClaimOptions,
    data: Mapping[str, Any],
    warnings: Sequence[str] = (),
    rows: Codes | None = None,
) -> Audit:
    """Judge the answers for some `rows` of a table, which `data` describes."""
    labels, population = data["labels"], Population.of(table, truth, options)
    if len(labels) > _MOST_LABELS or (len(labels) > 20 and len(labels) > len(truth) / 2):
        raise InputError(
            f"{data['target']!r} has {len(labels):,} values, so it holds no classes. Change --target."
        )
    rows, pilot = np.arange(len(truth)) if rows is None else rows, np.zeros(0)
    if len(rows) < LEAST_ROWS:
        raise InputError(f"an audit needs at least {LEAST_ROWS} rows, and there are {len(rows)}. Bring more.")
    if needs_pilot(options.requirement(labels), grouped=bool(options.group)):
        assert answers.score is not None
        units = rows if population.groups is None else population.groups[rows]
        shuffled = np.random.default_rng(stream_seed(0, "pilot")).permutation(np.unique(units))
        aside = np.isin(
            units,
            shuffled[
                : min(_MOST_PILOT, max(2, min(20, len(shuffled) // 10), round(_PILOT_SHARE * len(shuffled))))
            ],
        )
        rows, pilot = rows[~aside], answers.score[rows[aside]]
    evidence = Evidence(rows, population.take(rows), answers.take(rows), pilot)
    found = judge(evidence, options, labels)
    signs = [] if options.group else copied_rows(table.iloc[rows], truth[rows])
    about = {"predictor": "audit", "dataset": data["name"], "target": data["target"], "status": "finished"}
    return Audit(about | found | {"warnings": [*warnings, *found["warnings"], *signs]}, dict(data), evidence)


def predicted_codes(
    column: pd.Series, labels: Sequence[Any], *, abstains: bool = False
) -> tuple[Codes, list[str]]:
    """Return each prediction's place among the labels, and a warning if some have none."""
    codes, cells = label_codes(column, labels).astype(np.int64), as_cells(column)
    silent = (cells == "").to_numpy() & abstains
    strange = cells[(codes < 0) & ~silent].unique().tolist()
    if strange and (codes < 0).all():
        raise InputError(
            f"the predictions, such as {listed(strange[:3])}, share no label with the target, which has "
            f"{listed(list(map(str, labels)))}. Write them alike. For scores, use --score and --positive."
        )
    count = ((codes < 0) & ~silent).sum()
    warning = (
        f"{count:,} predictions are empty or none of the labels, such as {listed(strange[:3])}, and count as "
        "wrong."
    )
    return np.where(silent, NO_ANSWER, np.where(codes < 0, WRONG, codes)), [warning] * bool(strange)


def _scores(model: Any, X: Any, labels: Sequence[Any]) -> Floats:
    ask = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
    if ask is None or not hasattr(model, "classes_"):
        raise InputError("a requirement needs a model with classes_, and predict_proba or decision_function.")
    given = np.asarray(ask(X), np.float64)
    given = np.column_stack([-given, given]) if given.ndim == 1 else given
    if not np.isfinite(given).all():
        raise InputError(f"the model's score is not finite in row {np.isfinite(given).all(1).argmin()}.")
    places = label_codes(pd.Series(model.classes_), labels)
    if (places < 0).any():
        raise InputError(
            f"y has no row of the model's label {model.classes_[places.argmin()]!r}. Bring more rows."
        )
    scores = np.full((len(given), len(labels)), -np.finfo(float).max)
    scores[:, places] = given
    return scores
