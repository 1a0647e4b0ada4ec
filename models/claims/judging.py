"""From evidence to claims that all hold together."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from boundlab.bounds.budget import Budget
from boundlab.bounds.kl import kl_inverse
from boundlab.bounds.promise import majority_warning
from boundlab.bounds.rates import least_rows
from boundlab.models.claims import kinds, thresholds
from boundlab.models.claims.claim import Claim
from boundlab.models.claims.counting import Count
from boundlab.models.claims.evidence import Evidence
from boundlab.models.claims.measure import NO_ANSWER, Codes, Measure, Scored, Side
from boundlab.models.claims.options import ClaimOptions, Requirement
from boundlab.models.claims.rule import Score
from boundlab.models.claims.thresholds import Choice
from boundlab.models.guard.sampling import Sampling

_FOR_PICKING = {False: 0.95, True: 0.5}
"""The share of delta that picks a threshold, by whether the other claims have rows of their own."""
_USUAL_RATE = 0.15  # of mistakes, for a forecast that may read no row


@dataclass(frozen=True)
class Judge:
    """All that is settled before a row is scored. `score` says what a threshold is a threshold on."""

    options: ClaimOptions
    labels: Sequence[Any] | None
    sampling: Sampling
    score: Score = field(default_factory=Score)

    def __call__(
        self,
        evidence: Evidence,
        own_rows: bool | None = None,
        given: Choice | None = None,
        budget: Budget | None = None,
    ) -> dict[str, Any]:
        """Return the claims, and the figures that go beside them, as plain JSON.

        Args:
            own_rows: Whether claims beside a requirement get rows of their own, if that is already decided.
            given: A threshold that these rows have already picked, and the number of its rivals.
            budget: What is left of the reading's, if another promise has taken a share.
        """
        options, population = self.options, evidence.population
        whole, confidence = self.sampling.budget(options.confidence, options.attempt)
        budget = budget or whole
        requirements, measures = options.requirements(self.labels), options.wanted(self.labels)
        by, gaps = population.named(options.by), population.named(options.gap)
        count = len(measures) * (1 + sum(len(population.subgroups[name]) for name in by) + len(gaps))
        picked: dict[Measure, Claim] = {}
        if requirements and not given:
            own_rows = self._is_tighter_apart(evidence, budget.delta, count) if own_rows is None else own_rows
            picking = budget.take(_FOR_PICKING[own_rows])
            each = budget.each(count)
            choice, picked, rest = _pick(evidence, requirements, picking, each.delta, own_rows)
        else:
            own_rows, choice, rest, each = False, given or Choice(), evidence, budget.each(count)
        delta = each.each(1 if own_rows else choice.candidates).delta
        claims = [
            picked.get(claim.measure, claim) if claim.by is None else claim
            for measure in measures
            for claim in self._claims(measure, rest, choice.threshold, delta)
        ]
        scored = rest.scored(choice.threshold)
        limits = [_checked(each, claims, scored, len(evidence.rows)) for each in options.limits(self.labels)]
        overall = [c.upper for c in claims if isinstance(c.measure, kinds.Error) and c.by is None]
        summary = {
            "certificate": overall[0] if overall else None,
            "confidence": confidence,
            "claims": [claim.to_json() for claim in claims],
            "checks": limits[len(requirements) :],
            "requirement": _required(limits[: len(requirements)], choice, len(evidence.rows)),
            **self._rule(choice.threshold),
            "candidates": choice.candidates,
            "attempt": options.attempt,
            "own_rows": own_rows,
            "n_counted": len(rest.rows),
            **evidence.about(options, self.sampling),
        }
        if self.labels is None or not any(m.reads == "answer" for m in measures):
            return summary | {"warnings": []}
        summary |= _estimates(evidence.scored(choice.threshold), population.copies, self.labels)
        if requirements:
            return summary | {"warnings": []}
        useless = majority_warning(summary) if overall else []
        return summary | {"warnings": useless + _never_found(summary["class_errors"])}

    def _claims(
        self, measure: Measure, evidence: Evidence, threshold: float | None, delta: float
    ) -> Iterator[Claim]:
        """Yield a measure's claim for all rows, for each subgroup, and for each gap."""
        scored, population = evidence.scored(threshold), evidence.population
        checked = [each.side for each in self.options.limits(self.labels) if each.measure == measure]
        yield _bounded(Count.of(measure, scored), {*measure.sides, *checked}, delta)
        for name in population.named(self.options.by):
            for value, rows in population.slices(name):
                claim = _bounded(Count.of(measure, scored.take(rows)), {*measure.sides}, delta)
                yield replace(claim, by=name, value=value)
        for name in population.named(self.options.gap):
            counts = [Count.of(measure, scored.take(rows)) for _, rows in population.slices(name)]
            part = Budget(delta).each(2 * len(counts)).delta
            width = max(c.bound("upper", part) for c in counts) - min(c.bound("lower", part) for c in counts)
            seen = [each for count in counts if (each := count.estimate) is not None]
            estimate = max(seen) - min(seen) if seen else None
            found = {"upper": math.nextafter(width, math.inf), "estimate": estimate}
            yield Count.of(measure, scored).claim(by=name, gap=True, delta=delta, events=None, **found)

    def _is_tighter_apart(self, evidence: Evidence, delta: float, count: int) -> bool:
        """Forecast, from the number of units alone, whether the claims are tighter with rows of their own."""
        units, (first, *_) = int(evidence.units.max()) + 1, self.options.requirements(self.labels)
        if not self.options.beside_requirements or units < 20 * least_rows(first.mistakes, delta):
            return False

        def total(apart: bool, rows: float, candidates: int) -> float:
            budget = Budget(delta)
            picking, each = budget.take(_FOR_PICKING[apart]), budget.each(count * candidates)
            required, other = (kl_inverse(_USUAL_RATE, -math.log(b.delta) / rows) for b in (picking, each))
            return required + (count - 1) * other

        from_pilot = thresholds.needs_pilot(first, grouped=evidence.population.groups is not None)
        return total(True, units / 2, 1) < total(False, units, thresholds.CANDIDATES if from_pilot else units)

    def _rule(self, threshold: float | None) -> dict[str, Any]:
        if threshold is None or not (requirement := self.options.requirement(self.labels)):
            return {"threshold": None, "rule": None, "score": asdict(self.score)}
        rule = self.score.rule(threshold, requirement.measure.argument)
        stated = next((end for end in rule.values() if end is not None), threshold)
        return {"threshold": stated, "rule": rule, "score": asdict(self.score)}


def _pick(
    evidence: Evidence, requirements: Sequence[Requirement], budget: Budget, spare: float, own_rows: bool
) -> tuple[Choice, dict[Measure, Claim], Evidence]:
    """Return the threshold, the claims that picking it proves, and the rows that the others may count."""
    pickers, delta, everything = thresholds.pickers(requirements), budget.delta, np.arange(len(evidence.rows))
    marked = thresholds.picking_rows(evidence, pickers[0], delta) if own_rows else everything >= 0
    choice = thresholds.choose(picking := evidence.take(everything[marked]), pickers, budget, spare)
    claims, share = {}, Budget(delta).each(len(pickers)).delta  # which they spend as one
    for each, mistakes in zip(pickers, choice.mistakes, strict=False):
        count = Count.of(each.measure, picking.scored(choice.threshold))
        bound = each.level if mistakes == each.mistakes else count.bound_from(each.side, mistakes)
        claims[each.measure] = count.claim(delta=share, method=choice.method, **{each.side: bound})
    return choice, claims, evidence.take(everything[~marked if own_rows else everything != choice.pivot])


def _bounded(count: Count, sides: set[Side], delta: float) -> Claim:
    part = Budget(delta).each(len(sides)).delta
    return count.claim(delta=delta, **{side: count.bound(side, part) for side in sides})


def _checked(limit: Requirement, claims: Sequence[Claim], scored: Scored, rows: int) -> dict[str, Any]:
    """Say whether a limit is shown and, if not, whether the rows speak against it or are too few."""
    claim = next(each for each in claims if each.measure == limit.measure and each.by is None)
    shown, times = limit.allows(claim.side(limit.side)), None
    if not shown and limit.allows(claim.estimate):
        delta = Budget(claim.delta).each(1 if None in (claim.lower, claim.upper) else 2).delta
        times = Count.of(limit.measure, scored).times_needed(limit, delta)
    return {
        "text": limit.text,
        "claim": limit.measure.text,
        "level": limit.level,
        "met": shown,
        "against": not (shown or claim.estimate is None or limit.allows(claim.estimate)),
        "more_rows": times and math.ceil((times - 1) * rows),
    }


def _required(parts: list[dict[str, Any]], choice: Choice, rows: int) -> dict[str, Any] | None:
    if not parts:
        return None
    if not parts[0]["met"]:  # more rows would pick another threshold, so only the picking can tell how many
        parts[0]["more_rows"] = choice.more and math.ceil((choice.more - 1) * rows)
    unmet = [part["more_rows"] for part in parts if not part["met"]]
    return {
        "text": " and ".join(part["text"] for part in parts),
        "level": parts[0]["level"],
        "met": not unmet,
        "more_rows": max(unmet) if unmet and all(unmet) else None,
        "parts": parts,
    }


def _estimates(scored: Scored, copies: Codes | None, labels: Sequence[Any]) -> dict[str, Any]:
    known, error = scored.truth >= 0, kinds.Error()
    truth, wrong = scored.truth[known], (scored.said != scored.truth)[known]
    sizes, mistakes = (np.bincount(truth, weights, len(labels)) for weights in (None, wrong))
    majority = replace(scored, said=np.full(len(known), sizes.argmax()))
    errors, answers = (np.average(np.asarray(each), weights=copies) for each in error.shares(scored))
    return {
        "empirical_error": Count.of(error, scored).estimate or 0.0,
        "row_error": float(errors / answers) if answers else 0.0,
        "answered": float((scored.said != NO_ANSWER).mean()),
        "majority_error": Count.of(error, majority).estimate,
        "class_errors": [
            {"label": label, "rows": int(rows), "error": float(missed / rows) if rows else None}
            for label, rows, missed in zip(labels, sizes, mistakes, strict=True)
        ],
    }


def _never_found(classes: Sequence[dict[str, Any]]) -> list[str]:
    missed = [each["label"] for each in classes if each["rows"] >= 10 and each["error"] > 0.95]
    return [
        f"It finds almost none of the {label!r} rows. If those matter, try --require 'recall:{label}>=0.8'."
        for label in missed[:1]
    ]
