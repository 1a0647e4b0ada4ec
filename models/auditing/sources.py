"""Where an audited model's answers come from: columns of the table, or a fitted object."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from boundlab.models.claims.evidence import Answers
from boundlab.models.claims.measure import NO_ANSWER, WRONG, Codes, Floats, find_label
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.claims.rule import Score
from boundlab.models.errors import InputError, find_column, listed, shown
from boundlab.models.tabular.columns import as_cells, label_codes

if TYPE_CHECKING:
    from boundlab.models.auditing.stored import Stored

Labels = Sequence[Any] | None


@dataclass(frozen=True, eq=False)
class Said:
    """A model's `answers` for every row, the same as it gave them (`raw`), and any `scores` behind them."""

    answers: Answers
    raw: pd.Series | None = None
    score: Score = field(default_factory=Score)
    warnings: Sequence[str] = ()
    scores: Floats | None = None


class Source:
    """A model, as an audit sees it. This one says nothing, which is enough for the mean of a column."""

    @property
    def stored(self) -> "Stored | None":
        """Itself, if it is a bundle's model, which knows what it learnt from and what it claimed."""
        return None

    def to_json(self) -> dict[str, str]:
        """Say where the answers came from."""
        return {}

    @property
    def columns(self) -> list[str]:
        """The columns that hold its answers."""
        return []

    @property
    def needs(self) -> list[str]:
        """The columns that it cannot do without."""
        return self.columns

    @property
    def categories(self) -> list[str]:
        """Those of them that must stay as they are typed, where the target holds classes."""
        return []

    def labels(self, found: list[Any]) -> list[Any]:
        """Return the labels to count by, given the target's."""
        return found

    def said(self, table: pd.DataFrame, labels: Labels, options: ClaimOptions) -> Said:
        """Ask the model. Without `labels`, its answers are quantities."""
        if any(measure.reads != "column" for measure in options.wanted(labels)):
            raise InputError("name the model's answers with --prediction, --score or --bundle.")
        return Said(Answers(np.zeros(len(table))))


@dataclass(frozen=True)
class Predictions(Source):
    """A column of labels or quantities. An empty one is wrong, unless the model `abstains`."""

    column: str
    abstains: bool = False

    def to_json(self) -> dict[str, str]:
        return {"prediction": self.column}

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def categories(self) -> list[str]:
        return self.columns

    def said(self, table: pd.DataFrame, labels: Labels, options: ClaimOptions) -> Said:
        if reason := _why_scores(options, labels):
            raise InputError(f"{reason}, so it needs scores. Give --score and --positive.")
        column = table[find_column("the inputs", list(table), self.column, "--prediction")]
        return predicted(column, labels, options, self.abstains)


@dataclass(frozen=True)
class Scores(Source):
    """A column of probabilities or margins for the label `positive`, of two."""

    column: str
    positive: str

    def to_json(self) -> dict[str, str]:
        return {"score": self.column, "positive": self.positive}

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def said(self, table: pd.DataFrame, labels: Labels, options: ClaimOptions) -> Said:
        name = find_column("the inputs", list(table), self.column, "--score")
        score = complete_numbers(table[name], f"--score {name}")
        if labels is None:
            if any(measure.target for measure in options.wanted(labels)):
                raise InputError("--score is for classes. Name a predicted quantity with --prediction.")
            return Said(Answers(score), score)
        positive = find_label(self.positive, labels)
        if len(labels) != 2:
            raise InputError(
                f"--score needs a target with two labels, and this one has {listed(list(map(str, labels)))}. "
                "Add a column that says whether a row has the one that matters, or use --prediction."
            )
        chances, requirement = bool(score.min() >= 0 and score.max() <= 1), options.requirement(labels)
        decides = any(measure.reads == "answer" for measure in options.wanted(labels))
        if decides and not chances and not (requirement and requirement.measure.argument):
            raise InputError(
                f"--score {name} runs from {score.min():g} to {score.max():g}, so it holds no probabilities, "
                f"and has no threshold of its own. Use --prediction, claim auc:{labels[positive]}, or use "
                "--require to pick one."
            )
        scores = np.column_stack([1 - score if chances else -score, score])[:, :: 1 if positive else -1]
        usual = np.where(score >= 0.5, positive, 1 - positive)
        answers = Answers.of(scores, requirement, usual, options.wanted(labels))
        return Said(answers, score, Score(chances, str(labels[positive]), name), scores=scores)


@dataclass(frozen=True, eq=False)
class Fitted(Source):
    """Any object with `predict`, and the rows `X` as it takes them."""

    model: Any
    X: Any

    def to_json(self) -> dict[str, str]:
        return {"class": type(self.model).__name__}

    def labels(self, found: list[Any]) -> list[Any]:
        known = pd.Series(getattr(self.model, "classes_", []), dtype=object)
        absent = known[label_codes(known, found) < 0]
        return found if len(absent) == len(known) else [*found, *np.array(absent.tolist()).tolist()]

    def said(self, table: pd.DataFrame, labels: Labels, options: ClaimOptions) -> Said:
        X = self._inputs(options)
        given = np.asarray(self.model.predict(X))
        if given.shape not in ((len(table),), (len(table), 1)):
            raise InputError(
                f"the model's predict gave an array of shape {given.shape} for {len(table):,} rows, and must "
                "give one answer for each. If those are scores, take the label of the highest, and give "
                "y_pred."
            )
        said = predicted(pd.Series(given.ravel()), labels, options, getattr(self.model, "abstains", False))
        if labels is None or not (reason := _why_scores(options, labels)):
            return said
        scores, score = self._scores(X, labels, reason)
        answers = Answers.of(scores, options.requirement(labels), said.answers.usual, options.wanted(labels))
        return Said(answers, said.raw, score, said.warnings, scores)

    def _inputs(self, options: ClaimOptions) -> Any:
        """Leave out the columns that only the claims use."""
        if not isinstance(self.X, pd.DataFrame):
            return self.X
        # Some libraries list a name with underscores for its spaces.
        spelt = {re.sub(r"\s", "_", str(name)): name for name in self.X} | {name: name for name in self.X}
        if len(wanted := getattr(self.model, "feature_names_in_", ())) and {*wanted} <= spelt.keys():
            return self.X[[spelt[name] for name in wanted]]
        rest = self.X.drop(columns=options.columns(list(self.X.columns)), errors="ignore")
        return rest if rest.shape[1] == getattr(self.model, "n_features_in_", None) else self.X

    def _scores(self, X: Any, labels: Sequence[Any], reason: str) -> tuple[Floats, Score]:
        model, chances = self.model, hasattr(self.model, "predict_proba")
        if not hasattr(model, "classes_") or not (chances or hasattr(model, "decision_function")):
            raise InputError(
                f"{reason}, so the model needs classes_, and predict_proba or decision_function."
            )
        given = np.asarray(model.predict_proba(X) if chances else model.decision_function(X), np.float64)
        places, positive = label_codes(pd.Series(model.classes_), labels), None
        if given.ndim == 1 and len(places) == 2:
            given = np.column_stack([1 - given if chances else -given, given])
            positive = str(labels[places[1]])
        if given.shape[1:] != places.shape:
            raise InputError(f"the model's scores have shape {given.shape}, for {len(places)} labels.")
        if not np.isfinite(given).all():
            raise InputError(f"the model's score is not finite in row {np.isfinite(given).all(1).argmin()}.")
        scores = np.full((len(given), len(labels)), 0 if chances else -np.finfo(float).max / 2)
        scores = scores.astype(float)
        scores[:, places] = given
        return scores, Score(chances, positive)


def source_in(stored: dict[str, str]) -> Source | None:
    """Undo `to_json`, for a source that the table itself holds."""
    if "score" in stored:
        return Scores(stored["score"], stored["positive"])
    if "prediction" in stored:
        return Predictions(stored["prediction"])
    return None if stored else Source()


def predicted(column: pd.Series, labels: Labels, options: ClaimOptions, abstains: bool = False) -> Said:
    """Read a model's answers. One that is missing or none of the labels counts as wrong, and is said."""
    if labels is None:
        if not any(measure.target for measure in options.wanted(labels)):
            return Said(Answers(np.zeros(len(column))), column)
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if (gaps := int(np.isnan(numbers).sum())) > len(column) / 2:
            example = shown(column.to_numpy()[np.isnan(numbers).argmax()])
            raise InputError(f"the predictions must be numbers, as the target is, and one is {example}.")
        warnings = [f"{gaps:,} predictions are no numbers, and count as the worst of misses."] if gaps else []
        return Said(Answers(numbers), pd.Series(numbers), warnings=warnings)
    kinds, distinct = pd.factorize(column, use_na_sentinel=False)
    places, cells = label_codes(pd.Series(distinct), labels), as_cells(pd.Series(distinct))
    codes: Codes = np.where((cells == "") & abstains, NO_ANSWER, np.where(places < 0, WRONG, places))
    if not (strange := cells[codes == WRONG].tolist()):
        return Said(Answers(codes[kinds]), column)
    if (codes < 0).all():
        raise InputError(
            f"the predictions, such as {listed(strange[:3])}, share no label with the target, which has "
            f"{listed(list(map(str, labels)))}. Write them alike. For scores, use --score and --positive."
        )
    warning = (
        f"{(codes[kinds] == WRONG).sum():,} predictions are empty or none of the labels, such as "
        f"{listed(strange[:3])}, and count as wrong."
    )
    return Said(Answers(codes[kinds]), column, warnings=[warning])


def complete_numbers(column: pd.Series, name: str) -> Floats:
    """Return a column that must have a number in every row."""
    if column.dtype.kind not in "biuf":
        column = pd.to_numeric(as_cells(column).str.lower().replace({"true": "1", "false": "0"}), "coerce")
    found = column.to_numpy(float, na_value=np.nan)
    if (gaps := ~np.isfinite(found)).any():
        raise InputError(
            f"{name} has no number in {gaps.sum():,} rows, the first of them data row {gaps.argmax() + 1}. "
            "Fill in what happened there: leaving those rows out could flatter the model."
        )
    return found


def _why_scores(options: ClaimOptions, labels: Labels) -> str | None:
    scored = (
        f"{each.text} is about more than labels" for each in options.wanted(labels) if each.reads == "score"
    )
    return "a requirement picks a threshold" if options.require else next(scored, None)
