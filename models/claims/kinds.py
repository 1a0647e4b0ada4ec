"""The measures that come with Boundlab."""

import math
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boundlab.bounds.coverage import interval
from boundlab.bounds.promise import confidence_text
from boundlab.models.claims.measure import NO_ANSWER, Codes, Floats, Measure, Scored, Side, find_label
from boundlab.models.errors import InputError
from boundlab.models.streams import stream_seed

Shares = tuple[ArrayLike, ArrayLike]


class Error(Measure):
    """Among the rows that get an answer."""

    usage, title = "error", "Error"
    is_paired = True
    wording = "it gets {target} wrong on {bound} of {rows}"

    def shares(self, rows: Scored) -> Shares:
        answered = rows.said != NO_ANSWER
        return answered & (rows.said != rows.truth), answered


class Recall(Measure):
    """A row that gets no answer is missed."""

    usage, title, sides = "recall:LABEL", "Recall of {argument}", ("lower",)
    is_paired = True
    wording = "it finds {bound} of the {argument} rows"

    def shares(self, rows: Scored) -> Shares:
        own = rows.truth == self.label
        return own & (rows.said == self.label), own


class Precision(Measure):
    usage, title, sides = "precision:LABEL", "Precision of {argument}", ("lower",)
    wording = "{bound} of the rows that it calls {argument} really are"

    def shares(self, rows: Scored) -> Shares:
        called = rows.said == self.label
        return called & (rows.truth == self.label), called


class FalsePositiveRate(Measure):
    """An answer that is none of the labels is a false alarm."""

    usage, title = "fpr:LABEL", "False positive rate of {argument}"
    is_paired = True
    wording = "it wrongly says {argument} for {bound} of the rows that are not"

    def shares(self, rows: Scored) -> Shares:
        others = rows.truth != self.label
        return others & ((rows.said == self.label) | (rows.said < NO_ANSWER)), others


class F1(Measure):
    usage, title, sides = "f1:LABEL", "F1 of {argument}", ("lower",)
    wording = "its F1 score for {argument} is {bound}"

    def shares(self, rows: Scored) -> Shares:
        own, called = rows.truth == self.label, rows.said == self.label
        return own & called, own / 2 + called / 2


class Brier(Measure):
    usage, title, reads, is_share = "brier:LABEL", "Brier score of {argument}", "score", False
    is_paired = True
    wording = "the mean squared error of its probability for {argument} (Brier score) is {bound}"

    def shares(self, rows: Scored) -> Shares:
        if ((chance := rows.values[self.key]) < 0).any() or (chance > 1).any():
            raise InputError(
                f"{self.text} needs probabilities, and the scores run from {chance.min():g} to "
                f"{chance.max():g}. Give probabilities, or claim auc:{self.argument}."
            )
        return np.square(chance - (rows.truth == self.label)), 1


class AUC(Measure):
    """Its units are pairs that share no row: a row of the rarer class and its own block, or two groups."""

    usage, title, sides, reads = "auc:LABEL", "AUC of {argument}", ("lower",), "score"
    is_paired = True
    wording = "it ranks a random {argument} row above a random other one in {bound} of pairs (AUC)"

    def shares(self, rows: Scored) -> Shares:
        return rows.truth == self.label, 1  # which rows there are. Only `units` sees how they are ranked.

    def units(self, rows: Scored) -> tuple[Floats, Floats]:
        own, score = rows.truth == self.label, rows.values[self.key]
        source = np.random.default_rng(stream_seed(0, "pairs"))
        if own.all() or not own.any():
            return np.zeros(0), np.zeros(0)
        if rows.groups is None or rows.sizes is None:
            blocks, count = np.zeros(len(own), np.int64), min(own.sum(), (~own).sum())
            for side in (own, ~own):
                blocks[side] = source.permutation(side.sum()) % count
            ordered, pairs = _ordered_pairs(blocks, own, score, count)
            return ordered / pairs, np.ones(count)
        present, places = np.unique(rows.groups, return_inverse=True)
        turns, count = source.permutation(len(present)), len(present) // 2
        # A cell holds the label's rows of one group, and the other rows of its partner.
        cells = turns[places] ^ ~own
        products = rows.sizes[present[np.argsort(turns)[: 2 * count]]].reshape(count, 2).prod(1)
        ordered, pairs = (
            each[: 2 * count].reshape(count, 2).sum(1) / products
            for each in _ordered_pairs(cells, own, score, 2 * count + 2)
        )
        return ordered, pairs

    def estimate(self, rows: Scored, a: Floats, b: Floats) -> float:
        if rows.groups is not None:
            return super().estimate(rows, a, b)
        one_cell = np.zeros(len(rows.truth), np.int64)
        return np.divide(*_ordered_pairs(one_cell, rows.truth == self.label, rows.values[self.key], 1)).item()


def _ordered_pairs(cells: Codes, own: NDArray[np.bool_], score: Floats, count: int) -> tuple[Floats, Floats]:
    """Count the rightly ordered pairs in each cell, a tie as half, and all of its pairs."""
    places = cells * len(score) + np.unique(score, return_inverse=True)[1]  # by cell, and then by score
    ours, others = np.sort(places[own]), np.sort(places[~own])
    beaten = (others.searchsorted(ours, "left") + others.searchsorted(ours, "right")) / 2
    here, there = (np.bincount(cells[side], minlength=count).astype(float) for side in (own, ~own))
    return np.bincount(ours // len(score), beaten, count) - here * (there.cumsum() - there), here * there


class Cost(Measure):
    """Among the rows that get an answer. One that is none of the labels costs the most that any does."""

    usage, title, is_share = "cost", "Cost", False
    is_paired = True
    wording = "its mean cost on {rows} is {bound}"

    def span(self) -> tuple[float, float]:
        amounts = [0.0, *(amount for _, _, amount in self._stated())]
        if not any(amounts):
            raise InputError("the claim cost needs each mistake's cost. Give --cost 'TRUE->SAID=5' for each.")
        return min(amounts), max(amounts)

    def conditions(self) -> str:
        return f", at the costs {', '.join(self.terms.costs)}"

    def shares(self, rows: Scored) -> Shares:
        (low, high), answered = self.span(), rows.said != NO_ANSWER
        known = (rows.said >= 0) & (rows.truth >= 0)
        costs = np.where(known, self._table()[rows.truth.clip(min=0), rows.said.clip(min=0)], high)
        return answered * (costs - low) / (high - low), answered

    def _stated(self) -> Iterator[tuple[str, str, float]]:
        for text in self.terms.costs:
            parts = re.fullmatch(r"(.+?)->(.+)=(.+)", text, re.DOTALL)
            if not parts or not math.isfinite(amount := _number(parts[3])):
                raise InputError(f"--cost {text!r} is not allowed. Write 'TRUE->SAID=5', in quotes.")
            yield parts[1].strip(), parts[2].strip(), amount

    def _table(self) -> Floats:
        labels, given = self.terms.labels or [], dict[tuple[int | None, ...], float]()
        for *names, amount in self._stated():
            pair = tuple(None if name == "*" else find_label(name, labels) for name in names)
            if given.setdefault(pair, amount) != amount:
                raise InputError(f"--cost gives {'->'.join(names)} two costs. Keep one.")
        table = np.zeros((len(labels), len(labels)))
        for true, said in np.ndindex(table.shape):
            keys = [(true, said), (true, None), (None, said), (None, None)][: 1 if true == said else 4]
            if not (found := [given[key] for key in keys if key in given]) and true != said:
                raise InputError(
                    f"no cost is given for saying {labels[said]!r} of a {labels[true]!r} row. Add --cost "
                    f"'{labels[true]}->{labels[said]}=1', or --cost '*->*=1' for all other mistakes."
                )
            table[true, said] = found[0] if found else 0
        return table


class AbsoluteError(Measure):
    """A row with no answer misses by the cap."""

    usage, title, target, is_share = "mae", "Mean absolute error", "quantity", False
    is_paired = True
    wording = "it misses {target} by {bound} on average over {rows}"

    def span(self) -> tuple[float, float]:
        if not (self.terms.cap and 0 < self.terms.cap < math.inf):
            raise InputError(
                "mae needs a cap above 0, since no rows can bound the mean of errors that have no limit. "
                "Give --cap with the largest error that matters, in the target's units."
            )
        return 0, self.terms.cap

    def conditions(self) -> str:
        return f", counting any miss above {self.terms.cap:,.15g} as that much"

    def shares(self, rows: Scored) -> Shares:
        return np.fmin(np.abs(rows.said - rows.truth) / self.span()[1], 1), 1


class Within(Measure):
    usage, title, sides, target = "within:X", "Share within {number}", ("lower",), "quantity"
    is_paired = True
    wording = "it is within {number} of {target} on {bound} of {rows}"

    def span(self) -> tuple[float, float]:
        if not 0 <= _number(self.argument) < math.inf:
            raise InputError(
                f"the claim {self.text!r} needs a distance in the target's units, as in within:10."
            )
        return 0, 1

    def shares(self, rows: Scored) -> Shares:
        rounding = 4 * np.spacing(np.abs(rows.truth))  # so that 1.1 is within 0.1 of 1.0, as it is written
        return np.abs(rows.said - rows.truth) <= float(self.argument) + rounding, 1


class Coverage(Measure):
    """Of a Gaussian process's intervals. In a fit the bound is chosen, and the rows set their width."""

    usage, title, sides, target = "coverage", "Share within the intervals", ("lower",), "quantity"
    reads = "interval"
    wording = "{target} lies within its predicted interval in {bound} of {rows}"

    def shares(self, rows: Scored) -> Shares:
        lower, upper = interval(rows.said, rows.values[self.key])
        return (lower <= rows.truth) & (rows.truth <= upper), 1

    def show(self, value: float, side: Side | None = None) -> str:
        is_chosen = side == "lower" and value == round(value, 6)
        return confidence_text(value) if is_chosen else super().show(value, side)


class Mean(Measure):
    usage, title, reads, target, is_share = "mean:COLUMN", "Mean of {argument}", "column", None, False
    sides = ("lower", "upper")
    is_paired = True
    wording = "the mean of {argument} over new rows is {bound}"

    def span(self) -> tuple[float, float]:
        if self.terms.range is None:
            raise InputError(
                f"{self.text} needs the least and the greatest value that any row could have, which these "
                "rows cannot tell. Give them with --range, as in 0:10."
            )
        return self.terms.range[0], self.terms.range[1]

    def conditions(self) -> str:
        return ", on a scale from {:,.15g} to {:,.15g}".format(*self.span())

    def shares(self, rows: Scored) -> Shares:
        low, high = self.span()
        return (rows.values[self.key] - low) / (high - low), 1


class Loss(Mean):
    """A mean of which only the upper bound is wanted. A user's own function becomes one."""

    usage, title, sides = "loss:COLUMN", "Loss {argument}", ("upper",)  # type: ignore[assignment]
    wording = "its mean loss {argument} on new rows is {bound}"


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
