"""From a table to a fitted GP and its summary. `boundlab regress` and `GPRegressor` both call `regress`."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.bundle import CALIBRATION, EVIDENCE, LEARNT, Arrays, Bundle
from boundlab.models.claims.covering import Covering
from boundlab.models.claims.evidence import Population
from boundlab.models.files import path_of
from boundlab.models.gp import figures
from boundlab.models.gp.methods import NOTHING_LEARNT, UNPROVED
from boundlab.models.gp.optimise import Stop
from boundlab.models.gp.persistence import bundle_of
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.rows import Parts, RegressionRows
from boundlab.models.gp.settings import FitSettings, RegressOptions, check_values, claims_of
from boundlab.models.gp.sketch import lone_input, sketch
from boundlab.models.gp.time_plan import Plan, measured_speed, plan_fit
from boundlab.models.guard import Sampling, guard
from boundlab.models.guard.known import group_marks, quantity_marks, row_marks
from boundlab.models.guard.values import is_ordered
from boundlab.models.ledger import Attempts
from boundlab.models.results.result import stamp
from boundlab.models.steps import content_key
from boundlab.models.tabular.columns import is_date
from boundlab.models.tabular.estimator_input import seed_of
from boundlab.models.tabular.fingerprint import fingerprint
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.splits import Cut

_OUT_OF_TIME = "The time ran out before the fit converged. The bounds hold; more --minutes may raise them."
_ALIKE = (
    "Rows of one group are so alike that they would hide the noise, so the fit learnt to predict each row "
    "from the other groups. --independent learns from all alike."
)
_TRIAL_SHARE = 0.1  # of the time, for each of the two fits that show that
_LEAST_UNITS = 10  # for a claim
_SAMPLE = 5000  # rows that show how wide the table becomes
_SERIES_FROM = 36  # dates, in which a cycle can be found
_WRITING = 2.0  # seconds, for the bundle and the interpreter's own start and end


@dataclass
class Regression:
    """A fit. `known` is the part of its summary that costs nothing, and `spare` the seconds for the rest.

    `records` are the bundle's files about the rows that were held out or learnt from, and `lone` is
    a sample of a table with one input.
    """

    model: GaussianProcess
    rows: RegressionRows
    known: dict[str, Any]
    records: dict[str, Arrays]
    plan: Plan
    spare: float
    lone: pd.DataFrame | None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `boundlab regress --json` prints."""
        deadline, model = time.monotonic() + self.spare, self.model
        summary = self.known | figures.rival_figures(model, self.rows, self.known)
        summary["sketch"] = sketch(model, self.rows, self.lone, self.known.get("interval_factor"))
        summary["lml_exact"] = model.exact_lml() if self.plan.exact_lml or model.method == "exact" else None
        patience = max(deadline, time.monotonic() + _WRITING)
        tight = model.tight_bracket(late=lambda: time.monotonic() > patience)
        summary |= {f"lml_tight_{name}": value for name, value in vars(tight).items()}
        return summary | {"warnings": [*summary["warnings"], *_advice(summary, model)]}

    def bundle(self, data: dict[str, Any]) -> Bundle:
        """Gather all that `predict` and `verify` need. `data` describes the table."""
        summary = {"dataset": data["name"], **self.summary}
        made = bundle_of(self.model, self.rows.preprocessing, summary, data)
        return replace(made, files=made.files | self.records)


def regress(
    table: pd.DataFrame,
    target: pd.Series,
    options: RegressOptions,
    reading: Reading,
    *,
    test_rows: int | None = None,
    watched: tuple[pd.DataFrame, pd.Series] | None = None,
    started: float | None = None,
    announce: Callable[[Plan], object] = lambda plan: None,
) -> Regression:
    """Choose how to read the rows, hold some out, fit the others, and keep any promise.

    Args:
        table, reading: The typed inputs, and how they were typed.
        test_rows: The number of rows at the end that are the table's own test set.
        watched: Further rows, which are scored in the history and choose nothing.
        started: When `options.minutes` began, on the monotonic clock.
        announce: Told the plan before the fit starts.
    """
    check_values(**vars(options))
    seed, asked = seed_of(options.random_state), claims_of(options)
    options = replace(options, random_state=seed)
    seconds = math.inf if options.minutes is None else 60 * options.minutes
    deadline = (started or time.monotonic()) + seconds - _WRITING

    design = guard(table, target, classes=False, **asked.reading)
    population = Population.of(table, target.to_numpy(float), asked, design, target)
    claims = asked.names_claims
    promise = (
        _Promise(table, target, reading, options, design.sampling, claims)
        if options.coverage or claims
        else None
    )
    needed = promise.units_needed if promise else 0
    parts = Parts.of(table, target, design, Cut(seed, 0, options.test_fraction, test_rows), needed, claims)
    groups = table[design.sampling.column] if design.groups is not None else None
    alike = _hide_noise(table, target, parts, options, reading)
    table = table.drop(columns=(names := _group_names(table, parts, alike)))
    plan = _plan(table, parts, options, reading, deadline)
    parts = parts.at_most(plan.rows, seed)

    planned, encoding = time.monotonic(), _encoding(table.iloc[parts.split.prior], options, reading)
    rows = RegressionRows.of(table, target, parts.split, encoding)
    announce(plan)
    limits = [limit for limit in (options.max_time, plan.training) if limit is not None]
    model = GaussianProcess(
        *rows.train, replace(options, method=plan.method, max_time=min(limits, default=None))
    ).fit(
        watched and (encoding.unscaled(watched[0]), watched[1].to_numpy()),
        groups=design.groups[parts.split.prior] if alike and design.groups is not None else None,
        late=lambda: time.monotonic() > planned + plan.solving,
    )
    model.categories = encoding.spans("category")

    known = {
        "seed": seed,
        **stamp(),
        **encoding.about_encoders(),
        "target": target.name,
        **parts.figures(),
        **figures.fit_figures(model),
        "kernel": options.kernel if isinstance(options.kernel, str) else None,
        "kernel_words": model.kernel_in_words(encoding.inputs),
        "kernels_tried": [tried for tried in model.kernels_tried if math.isfinite(tried["lower"])],
        "widening": model.widening,
        "components": len(encoding.numbers.components),
        "lml_estimate": model.lml_estimate if math.isfinite(model.lml_estimate) else None,
        **figures.held_out_figures(model, rows.test),
        "test_fraction": options.test_fraction,
        "coverage_promised": options.coverage,
        "confidence": None,
        "claims": [],
        "checks": [],
        "asked": asked.to_json(),
        "n_needed": needed,
        "converged": model.stop_reason == Stop.CONVERGED,
        "stop_reason": model.stop_reason,
    }
    records = {LEARNT: _learnt(rows, parts, groups)}
    if encoding.of_kind("image"):  # which the stored training rows do not tell
        used = parts.split.train
        records[LEARNT]["marks"] = np.unique(
            row_marks(encoding, table.iloc[used], target.to_numpy(float)[used])
        )
    if promise and (held := rows.calibration):
        calibration = figures.calibration_of(model, held, parts.groups) if options.coverage else {}
        evidence = figures.evidence_of(model, held, parts.scored, population) if claims else None
        kept = {CALIBRATION: calibration, EVIDENCE: evidence.to_arrays() if evidence else {}}
        known |= promise.pay(kept)
        known |= figures.promise_figures(calibration, evidence, known)
        records |= {name: arrays for name, arrays in kept.items() if arrays}
    known["warnings"] = _warnings(known, model, names) + [_ALIKE] * alike
    return Regression(
        model, rows, known, records, plan, deadline - time.monotonic(), lone_input(table, target, encoding)
    )


class _Promise:
    """What a coverage or a claim costs: held-out units, and more of them with each attempt on one table."""

    def __init__(
        self,
        table: pd.DataFrame,
        target: pd.Series,
        reading: Reading,
        options: RegressOptions,
        sampling: Sampling,
        claims: bool,
    ) -> None:
        self._attempts = Attempts(path_of(options.runs), table, target)
        self._attempts.check_writable()
        rows = fingerprint(table, target, reading.types), reading.encoder
        self._request = content_key("regress", rows, vars(options) | {"runs": None})
        self._confidence = options.confidence
        budget, _ = sampling.budget(options.confidence, self._attempts.foresee(self._request))
        self.units_needed = _LEAST_UNITS if claims else 0
        if options.coverage:
            covering = Covering.paid(options.coverage, budget, beside_claims=claims)
            self.units_needed = max(self.units_needed, covering.units_needed)

    def pay(self, answers: dict[str, Arrays]) -> dict[str, Any]:
        """Enter the model in the ledger, under its answers for the held-out rows, before those are judged."""
        attempt = self._attempts.enter(self._request, content_key(answers))
        return {"attempt": attempt, "confidence_asked": self._confidence}


def _learnt(rows: RegressionRows, parts: Parts, groups: pd.Series | None) -> Arrays:
    """Record what the training rows cannot tell an audit: the rows that were held out, and all groups."""
    found = (
        {"marks": np.unique(quantity_marks(*rows.calibration))}
        if rows.calibration
        else {"marks": np.zeros(0, np.uint64)}
    )
    return (
        found
        if groups is None
        else found | {"groups": np.unique(group_marks(groups.iloc[parts.split.train]))}
    )


def _hide_noise(
    table: pd.DataFrame, target: pd.Series, parts: Parts, options: RegressOptions, reading: Reading
) -> bool:
    """Say whether the rows of a group nearly copy each other, apart from any name that they share."""
    design, train = parts.design, parts.split.prior
    if design.groups is None or options.start != "auto" or not options.max_iter:
        return False
    known, column = table.iloc[train], design.sampling.column
    is_name = design.sampling.source == "user" or not is_ordered(table[column])
    encoding = _encoding(known.drop(columns=_group_names(table, parts)), options, reading)
    if not any(others := [each.name != column or not is_name for each in encoding.inputs]):
        return False
    seconds = min(options.max_time or math.inf, 60 * (options.minutes or math.inf))
    trial = FitSettings(
        "neighbour",
        max_time=_TRIAL_SHARE * seconds if seconds < math.inf else None,
        device=options.device,
        random_state=options.random_state,
    )
    rows = encoding.unscaled(known)[:, others], target.iloc[train].to_numpy(float)
    return GaussianProcess(*rows, trial).is_misled_by(design.groups[train])


def _group_names(table: pd.DataFrame, parts: Parts, alike: bool = False) -> list[str]:
    """Return the column of groups, if it only names them. One that the guard chose may be a measurement."""
    sampling = parts.design.sampling
    if sampling.reading != "groups" or not sampling.column or table.shape[1] == 1:
        return []
    is_name = sampling.source == "user" or (
        (alike or len(parts.scored)) and not is_ordered(table[sampling.column])
    )
    return [sampling.column] if is_name else []


def _encoding(train: pd.DataFrame, options: RegressOptions, reading: Reading) -> Preprocessing:
    """A kernel that is not given by name finds each column of a plain table in its place."""
    in_place = not isinstance(options.kernel, str) and all(
        is_ordered(c) and not c.hasnans for _, c in train.items()
    )
    as_given = in_place or (options.kernel == "auto" and _is_slow_series(train))
    fitted = Preprocessing.fit(train, reading=reading, as_given=as_given)
    return fitted.with_components(train) if options.kernel == "auto" else fitted


def _is_slow_series(train: pd.DataFrame) -> bool:
    """Dates that are a week or more apart have no weekly pattern, and "auto" finds a yearly one by itself."""
    if train.shape[1] > 1 or not is_date(dates := train.iloc[:, 0]) or dates.nunique() < _SERIES_FROM:
        return False
    return dates.drop_duplicates().sort_values().diff().median() >= pd.Timedelta(weeks=1)


def _plan(
    table: pd.DataFrame, parts: Parts, options: RegressOptions, reading: Reading, deadline: float
) -> Plan:
    rows, held = len(parts.split.prior), len(parts.split.certification) + len(parts.split.test)
    if deadline == math.inf:
        return Plan.unhurried(options.method, rows)
    width = _encoding(table.iloc[parts.at_most(_SAMPLE, 0).split.prior], options, reading).width
    speed = measured_speed(rows, width, sums=options.kernel == "auto")
    return plan_fit(speed, options.method, rows, held, deadline - time.monotonic())


def _warnings(known: dict[str, Any], model: GaussianProcess, names: list[str]) -> list[str]:
    """Say what was left out, and whether anything was learnt."""
    found = [f"{name!r} is no input, since it tells nothing of a new group." for name in names]
    if known["n_copies"]:
        found.append(
            f"{known['n_copies']:,} rows copy another's inputs and target, and were left out of the fit, "
            "where they would hide the noise. --independent keeps them."
        )
    if known["n_unused"]:
        found.append(
            f"The time allowed only {known['n_train']:,} rows, taken at random, and "
            f"{known['n_unused']:,} were left out. Raise --minutes to use more."
        )
    if model.kernels_tried and model.learnt_nothing:
        found.append(NOTHING_LEARNT)
    return found


def _advice(summary: dict[str, Any], model: GaussianProcess) -> list[str]:
    """Say what else a reader of the summary should know."""
    found = [] if model.lml_proved else [UNPROVED]
    found += [_OUT_OF_TIME] if model.stop_reason == Stop.TIME else model.troubles
    if len(set(model.y.tolist())) == 2:
        found.append(f"{summary['target']!r} has only two values. For classes, use boundlab certify.")
    if tested := summary["n_test"]:
        too_few = 0.95 - max(0.02, 3 * math.sqrt(0.95 * 0.05 / tested))
        if not summary["coverage_promised"] and summary["coverage"] < too_few:
            found.append(
                "Many more than 5% of the test rows miss by over 1.96 std. --coverage sets a true width."
            )
        if summary["target_rmse"] > 0.99 * summary["baseline_rmse"]:
            found.append("On the test rows the model is no better than always answering the mean.")
    return found
