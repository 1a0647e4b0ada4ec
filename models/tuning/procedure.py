"""From a table and an estimator to a tuned model with bounds. The order here is what keeps them true.

1. The rows are cut, blind to their values. The search, every step of a Pipeline and the winner's last fit
   are given the learning rows alone.
2. The winner answers the held-out rows, and the ledger knows it by those answers. Only then are they judged.
"""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from boundlab.bounds.coverage import rounded_up
from boundlab.models.auditing.sources import complete_numbers
from boundlab.models.bundle import EVIDENCE, LEARNT, SUMMARY, Bundle
from boundlab.models.claims.covering import Covering, CoveringJudge
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.claims.thresholds import needs_pilot
from boundlab.models.errors import InputError
from boundlab.models.estimator import Estimator, Form, Shape
from boundlab.models.guard import guard, known
from boundlab.models.guard.design import PAST_SHARE
from boundlab.models.guard.values import is_ordered
from boundlab.models.results.result import stamp
from boundlab.models.steps import content_key
from boundlab.models.tabular.diagnostics import column_warnings, repeated_rows
from boundlab.models.tabular.fingerprint import json_labels
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.splits import Cut, Positions
from boundlab.models.tuning import folds, scoring, standings
from boundlab.models.tuning.race import Race, Trial
from boundlab.models.tuning.space import Settings, plain_each

LEAST_ROWS = 8

_HELD_OUT, _ENOUGH_ROWS = (0.1, 0.4), 20_000  # the share is the largest until it holds that many rows
_SLACK = 1e-4


@dataclass(frozen=True)
class Tuning:
    """What the user may choose, as `CertifiedSearchCV` describes it.

    Attributes:
        given: The table with the user's own types, if those differ from the types that were read from it.
        weights: Arguments of the estimator's `fit`, with a value for each row of the table.
    """

    estimator: Any
    space: Any
    scoring: Any = None
    refit: Any = True
    cv: Any = 5
    coverage: float | None = None
    shape: Shape = "frame"
    given: pd.DataFrame | None = None
    weights: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Tuned:
    """The winner and its bounds. `records` are the bundle's files about the rows."""

    model: Estimator
    summary: dict[str, Any]
    results: dict[str, Any]
    data: dict[str, Any]
    records: dict[str, dict[str, Any]]

    def bundle(self, data: Mapping[str, Any]) -> Bundle:
        """Gather all that `predict` and `verify` need. `data` says which table it is about."""
        files = {SUMMARY: self.summary, "data.json": {**data, **self.data}}
        return Bundle("tuned", files | self.records | self.model.to_files())


def predicts_classes(estimator: Any) -> bool:
    """Tell a classifier from a regressor, and refuse all else."""
    with suppress(AttributeError, TypeError):
        if is_classifier(estimator) or is_regressor(estimator):
            return is_classifier(estimator)
    raise InputError(
        f"the estimator must be a classifier or a regressor with scikit-learn's interface, and "
        f"{type(estimator).__name__} is neither."
    )


class Procedure:
    """One search of one table. `cut` has the seed and any test set, and `key` names the table."""

    def __init__(
        self,
        table: pd.DataFrame,
        target: pd.Series,
        reading: Reading,
        tuning: Tuning,
        asked: ClaimOptions,
        cut: Cut,
        key: str,
    ) -> None:
        estimator, self._tuning = tuning.estimator, tuning
        classes, settings = predicts_classes(estimator), Settings(estimator, tuning.space)
        if classes:
            self._truth, found = pd.factorize(target.to_numpy(), sort=True)
        else:
            self._truth = complete_numbers(target, f"the target {target.name!r}")
        self._labels = json_labels(found) if classes else None
        self._design = guard(table, self._truth, classes=classes, **asked.reading)
        self.sampling, self._whole = self._design.sampling, table
        held = float(np.clip(round(_ENOUGH_ROWS / len(table), 2), *_HELD_OUT))
        self._cut = replace(cut, prior_fraction=1 - held if self._design.times is None else PAST_SHARE)
        self._split = self._design.split(self._cut, self._truth)
        self._rows = rows = self._learning_rows()
        self._asked = self._claims(asked)
        self._population = Population.of(table, self._truth, self._asked, self._design, target)
        self._table, self._preprocessing, self._form = self._inputs(reading)

        last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        self.name = type(last).__name__
        is_coded = classes and type(last).__module__.startswith("xgboost.")  # which takes only 0, 1, 2, ...
        self._y = self._truth if is_coded or not classes else np.asarray(found)[self._truth]
        self._called = list(range(len(found))) if is_coded else self._labels
        cuts, self._replaced = folds.folds_of(tuning.cv, self._design, rows, self._y[rows], classes)
        claimed = self._asked.wanted(self._labels) if classes or self._asked.claims else []
        wanted = scoring.suited(estimator, claimed) if tuning.scoring is None else tuning.scoring
        self._scoring, scorers = scoring.scorers(estimator, wanted, tuning.refit)
        weights = {name: each[rows] for name, each in tuning.weights.items()}
        is_plain = not weights and self._scoring in ("score", *get_scorer_names()) and len(scorers) == 1
        parameters = plain_each(estimator.get_params())
        described = self.name, parameters, settings.content, self._scoring, list(scorers), weights, cuts
        self.work = folds.Work(
            estimator,
            settings,
            self._form(self._typed(rows), self._preprocessing),
            self._y[rows],
            weights,
            cuts,
            scorers,
            folds.fixed_steps(estimator, settings) if is_plain else 0,
            cut.seed,
            content_key(key, rows, asdict(self._form), cut.seed, described),
        )

    def check_coverage(self, attempt: int) -> None:
        """Refuse, before the search, a coverage that the held-out rows are too few for."""
        if (coverage := self._tuning.coverage) is None:
            return
        covering = Covering.paid(coverage, self.sampling.budget(self._asked.confidence, attempt)[0])
        held, groups = self._split.certification, self._design.groups
        units = len(held if groups is None else np.unique(groups[held]))
        if units < (needed := covering.units_needed):
            raise InputError(
                f"--coverage {coverage} needs {needed:,} held-out {'rows' if groups is None else 'groups'}, "
                f"and there are {units:,}. Bring more, or lower it."
            )

    def certify(self, race: Race, trials: list[Trial], pay: Callable[[str], int]) -> Tuned:
        """Refit the winner, `pay` for its attempt on the table, and judge the claims."""
        best, split, held = race.finished(trials)[0], self._split, self._split.certification
        model, asked = self._refitted(best), self._asked
        requirement, pilot = asked.requirement(self._labels), np.zeros(0)

        def answers(rows: Positions, model: Estimator = model) -> Answers:
            said, chances = model.said(self._typed(rows))
            if self._labels is None:
                return Answers(said)
            return Answers.of(chances, requirement, said, asked.wanted(self._labels))

        if needs_pilot(requirement, grouped=self._design.groups is not None):  # scores of rows that are new
            train, test = self.work.folds[0]
            other = replace(model, fitted=self.work.fitted(best.point, train))
            pilot = np.asarray(answers(self._rows[test], other).score)
        with warnings.catch_warnings(record=True, action="always") as notes:
            evidence = Evidence(held, self._population.take(held), answers(held), pilot, _SLACK)
        asked = replace(asked, attempt=pay(content_key(evidence.to_arrays())))
        self.check_coverage(asked.attempt)
        judge = CoveringJudge(asked, self._labels, self._design.about(held), coverage=self._tuning.coverage)
        summary = {"predictor": "tuned", **judge(evidence), **stamp(), **standings.summary(race, trials)}
        summary |= self._preprocessing.about_encoders()
        summary |= {
            "coverage_promised": self._tuning.coverage,
            "best_params": best.shown,
            "scoring": self._scoring if self._scoring != "score" else "accuracy" if self._labels else "r2",
            "held_out_score": self._score(model, held),
            "test_score": self._score(model, split.test),
            "n_prior": len(split.prior),
            "n_train": len(split.train),
        }
        summary["warnings"] += [
            *dict.fromkeys(str(note.message) for note in notes or ()),
            *column_warnings(self._table, self._preprocessing),
            *standings.failures(trials),
        ]
        if self._replaced:
            summary["warnings"].append(
                "The folds of cv would mix groups or times, so others took their place."
            )
        if self._labels:
            summary["repeated_rows"] = repeated_rows(self._table, self._truth, self._preprocessing, split)
        records = {
            EVIDENCE: evidence.to_arrays(),
            "split.safetensors": vars(split),
            LEARNT: self._marks(split.train if requirement or self._tuning.coverage else split.prior),
        }
        data = {"cut": asdict(self._cut)} | ({"labels": self._labels} if self._labels else {})
        return Tuned(model, summary, standings.cv_results(race, trials), data, records)

    def _learning_rows(self) -> Positions:
        rows, times = np.sort(self._split.prior), self._design.times
        moments = LEAST_ROWS if times is None else times.iloc[rows].nunique()
        if min(len(rows), len(self._split.certification) + 1, moments) < LEAST_ROWS / 2:
            why = f", as {self.sampling.why}" if self.sampling.why else ""
            raise InputError(
                f"too few rows or times count to learn from some and score the others{why}. Bring more or, "
                "if the rows are independent draws, say so with --independent."
            )
        return rows if times is None else rows[np.argsort(times.to_numpy()[rows], kind="stable")]

    def _claims(self, asked: ClaimOptions) -> ClaimOptions:
        """A quantity's usual claim is its mean error, up to the largest of always answering the median."""
        if self._labels is None:
            if not asked.names_claims:
                learnt = self._truth[self._rows]
                asked = replace(asked, cap=rounded_up(float(abs(learnt - np.median(learnt)).max()) or 1, 2))
            asked.check_quantities()
        elif self._tuning.coverage or any(m.target != "classes" for m in asked.wanted(self._labels)):
            raise InputError(
                "the estimator is a classifier, and mae, within and --coverage are for quantities."
            )
        asked.wanted(self._labels)
        return asked

    def _inputs(self, reading: Reading) -> tuple[pd.DataFrame, Preprocessing, Form]:
        """Choose the columns and their form. A Pipeline may name any column, so it loses none unasked."""
        tuning, column = self._tuning, self.sampling.column
        table, is_bare = self._whole, not isinstance(tuning.estimator, Pipeline)
        is_unwanted = column and (
            self.sampling.source == "user" or (is_bare and table[column].dtype.kind not in "biuf")
        )
        if tuning.given is not None:
            table = tuning.given
            reading = Reading({name: "category" for name, cells in table.items() if not is_ordered(cells)})
        if is_unwanted and column in table:
            reading = replace(reading, layout=reading.layout or list(table.columns))
            table = table.drop(columns=column)
        if table.empty:
            raise InputError(f"the table has no inputs but {column!r}. Add columns that describe each row.")
        learning = table.iloc[self._rows]
        preprocessing = Preprocessing.fit(  # it types and recognises rows, and the estimator encodes them
            learning,
            reading=reading,
            classes=bool(self._labels),
            mark_missing=False,
            transformer=FunctionTransformer(),
        )
        return table, preprocessing, Form.of(learning, preprocessing, tuning.shape, is_bare)

    def _typed(self, rows: Positions) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore"):  # how the table was read has been said
            return typed_rows(self._table.iloc[rows], self._preprocessing)

    def _refitted(self, best: Trial) -> Estimator:
        truth, labels = self._truth[self._rows], self._labels
        usual = np.bincount(truth, minlength=len(labels)) / len(truth) if labels else np.median(truth)[None]
        try:
            fitted = self.work.fitted(best.point, np.arange(len(truth)))
        except Exception as error:
            raise InputError(f"the best trial fails on all the learning rows: {error!r}") from error
        model = Estimator(fitted, self._preprocessing, self._form, self._called, usual.tolist())
        typed = self._typed(self._rows[:256])
        together, alone = model.said(typed), [model.said(typed.iloc[[row]]) for row in range(4)]
        part = 1 if labels else 0
        found, scale = np.concatenate([each[part] for each in alone]), np.abs(together[part]).max()
        if not np.allclose(found, together[part][:4], rtol=0, atol=1e-4 * scale):
            raise InputError(
                "the estimator answers a row otherwise alone than among others, so no bound would hold for "
                "it. Let each step learn in fit, and only apply that in transform and predict."
            )
        return model

    def _score(self, model: Estimator, rows: Positions) -> float | None:
        """It is no part of the promise, so rows that the scorer cannot take give None."""
        with suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
            given = self._form(self._typed(rows), self._preprocessing)
            score = float(next(iter(self.work.scorers.values()))(model.fitted, given, self._y[rows]))
            return score if np.isfinite(score) else None
        return None

    def _marks(self, rows: Positions) -> dict[str, NDArray[np.uint64]]:
        typed, truth = self._typed(rows), self._truth[rows]
        if self._labels:
            found = known.marks(
                self._preprocessing, typed, truth, replace(self.sampling, reading="independent")
            )
        else:
            found = {"marks": np.unique(known.row_marks(self._preprocessing, typed, truth))}
        if self._design.groups is not None:
            found["groups"] = np.unique(known.group_marks(self._whole[self.sampling.column].iloc[rows]))
        return found
