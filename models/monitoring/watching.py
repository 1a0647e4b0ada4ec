"""One step of a monitor: from a file's rows to the bets on each claim."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from boundlab.bounds.budget import Budget
from boundlab.bounds.watch import Bets
from boundlab.models.auditing.rows import AuditedRows
from boundlab.models.claims import Claim
from boundlab.models.claims.counting import Count, counted_again
from boundlab.models.claims.evidence import Evidence
from boundlab.models.claims.measure import Codes, Side
from boundlab.models.claims.options import Requirement
from boundlab.models.errors import InputError, column_called
from boundlab.models.guard import Design, Sampling
from boundlab.models.monitoring.log import Log, opened
from boundlab.models.monitoring.novelty import given_before, new_units
from boundlab.models.results.result import Result, stamp

if TYPE_CHECKING:
    from boundlab.models.auditing.stored import Stored

_CONFIDENCE = 0.965


@dataclass(frozen=True, eq=False)
class Week:
    """One file's `rows`, which `data` describes, against the claims that were `promised`.

    `stored` is the bundle's model, if it gave the answers.
    """

    promised: Result
    rows: AuditedRows
    data: Mapping[str, Any]
    stored: "Stored | None"
    warnings: Sequence[str]

    def add_to(self, folder: Path, confidence: float | None) -> Result:
        """Count the rows that are new, and return all that the log then shows."""
        stated = [
            [each.measure.text, each.by, each.value, *(f"{end:.6g}" for end in each.proved)]
            for each in self.promised.proved
        ]
        identity = json.dumps([self.promised.data["fingerprint"], stated])
        with opened(folder, hashlib.sha256(identity.encode()).hexdigest()) as log:
            if confidence not in (None, kept := log.summary.get("confidence", confidence or _CONFIDENCE)):
                raise InputError(f"{folder} was started with a confidence of {kept}. Drop --confidence.")
            known, digests = given_before(self.rows.table.assign(**{"\0": self.rows.truth}), log.files)
            if known == len(self.rows.table):
                again = "These rows were given before, and count once. Nothing was added."
                return Result.logged("monitor", log.summary | {"warnings": [again]}, log.data)
            design = self._design(log)
            places, marks, warnings = self._new_rows(design, known, log.marks(folder))
            file = {"name": self.data["name"], "rows": len(self.rows.table), "counted": len(places)}
            claims = self._bet(log, design, places, kept, int(digests["digest"][:16], 16))
            log.data = dict(self.data)
            log.summary = {
                "dataset": self.data["name"],
                "target": self.promised.data["target"],
                "name": self.promised.summary.get("name"),
                **stamp(),
                "confidence": kept,
                "alarm": any(claim["contradicted"] for claim in claims),
                "rows": log.summary.get("rows", 0) + len(places),
                "claims": claims,
                "files": [*log.files, file | digests | {"date": stamp()["date"]}],
                "watched": {
                    "title": self.promised.title,
                    "confidence": self.promised.confidence,
                    "gaps": sum(claim.gap for claim in self.promised.proved),
                    "answered": self.promised.proved[0].about.answered,
                },
                "asked": self.promised.options.to_json(),
                **design.sampling.to_json(),
                "warnings": [*self.warnings, *self.rows.warnings, *warnings],
            }
            log.write(folder, marks)
        return Result.logged("monitor", log.summary, log.data)

    def _design(self, log: Log) -> Design:
        """Take the bundle's units. Groups that only later rows show become the units from then on."""
        table, options = self.rows.table, self.rows.options
        sampling = Sampling.in_summary(log.summary) if log.files else self.promised.sampling
        if sampling.reading == "groups":
            if (column := column_called(str(sampling.column), list(table))) is None:
                raise InputError(
                    f"the claims are about groups, and these rows lack the column {sampling.column!r}."
                )
            return Design.of(table, replace(sampling, source="assumed", column=column, why=""))
        seen = None if options.independent else self.rows.design(pixels=bool(self.data["image_shape"]))
        if seen and seen.groups is not None:
            return seen
        plain = Sampling()
        if sampling.reading == "distinct":
            plain = Sampling("distinct", ignored=[name for name in sampling.ignored if name in table])
        return Design(plain, np.arange(len(table)))

    def _new_rows(self, design: Design, known: int, counted: Any) -> tuple[Codes, Any, list[str]]:
        new, marks = new_units(self.rows.table, design.sampling, self.rows.answer_columns, counted)
        new[:known] = False
        units = "rows or groups" if design.groups is not None else "rows"
        copied = f"Left out {(~new).sum():,} rows, as copies of {units} that were counted."
        warnings = [] if new.all() else [copied]
        if self.stored:
            unseen, left_out = self.stored.unseen(self.rows, design, self.data["fingerprint"])
            new, warnings = new & unseen, [*warnings, *left_out]
        return np.flatnonzero(new), marks, warnings

    def _bet(
        self, log: Log, design: Design, places: Codes, confidence: float, seed: int
    ) -> list[dict[str, Any]]:
        """Move each claim's bets on, in the log too, and return the claims as they now stand."""
        claims = [claim for claim in self.promised.proved if not claim.gap]
        evidence = Evidence.at(places, self.rows.population(design), self.rows.said.answers)
        measures = {each.text: each for each in self.rows.options.wanted(self.rows.labels)}
        counted = counted_again(claims, measures, evidence, self._threshold())
        counts = {id(claim): count for claim, count in counted}
        sides = sum(len([*_limits(claim)]) for claim in claims)
        delta, found = Budget.at(confidence).each(max(1, sides)).delta, []
        for place, claim in enumerate(claims):
            count = counts.get(id(claim))
            state = log.bets.setdefault(str(place), {"a": 0.0, "b": 0.0, "rows": 0, "course": []})
            now = count.claim() if count else Claim(claim.measure)
            if count:
                _step(state, claim, count, np.random.default_rng(seed).permutation(len(count.b)))
            bets = (Bets(**state[side]) for side in ("lower", "upper") if side in state)
            share = max([0, *(each.alarm_share(delta) for each in bets)])
            state["rows"] += now.rows
            state["course"].append({"rows": now.rows, "estimate": now.estimate, "alarm_share": share})
            low, high = claim.span
            estimate = low + (high - low) * state["a"] / state["b"] if state["b"] else None
            so_far = replace(claim, estimate=estimate, rows=state["rows"], groups=None, events=None)
            so_far = replace(so_far, delta=delta, method="betting")
            found.append(so_far.to_json() | {"contradicted": share >= 1, "course": state["course"]})
        return found

    def _threshold(self) -> float | None:
        """Return the threshold on the required label's own score, if the rows have scores to apply it to."""
        summary = self.promised.summary
        if not self.rows.options.require or summary.get("threshold") is None:
            return None
        return self.rows.said.score.threshold_of(summary.get("rule"), summary["threshold"])


def _limits(claim: Claim) -> Iterator[Requirement]:
    """Yield each side of a claim that rows could contradict."""
    sides: tuple[Side, ...] = ("lower", "upper")
    for side in sides:
        if (level := claim.side(side)) is not None and claim.span[0] < level < claim.span[1]:
            yield Requirement(claim.measure, side, level, "")


def _step(state: dict[str, Any], claim: Claim, count: Count, order: Codes) -> None:
    state["a"], state["b"] = state["a"] + float(count.a.sum()), state["b"] + float(count.b.sum())
    for limit in _limits(claim):
        bets = Bets(**state.get(limit.side, {}))
        state[limit.side] = asdict(
            bets.after(count.mistakes(limit.side)[order], count.b[order], limit.mistakes)
        )
