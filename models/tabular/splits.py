"""Which rows shape the prior, which certify the posterior, and which only test it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundlab.models.streams import stream_seed

Positions = NDArray[np.int64]

# A prior that learns from no rows still needs scaled inputs. These few rows pay for that, and do not certify.
_SCALER_ROWS = 100
_SCALER_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Split:
    """Four sets of row positions. They cannot overlap, and cannot be changed afterwards."""

    prior: Positions
    validation: Positions
    certification: Positions
    test: Positions

    def __post_init__(self) -> None:
        for name, rows in list(vars(self).items()):
            frozen = np.array(rows, dtype=np.int64)
            frozen.flags.writeable = False
            object.__setattr__(self, name, frozen)
        every = np.concatenate(list(vars(self).values()))
        if (every < 0).any():
            raise ValueError("a split holds row positions, which cannot be negative")
        if len(np.unique(every)) < len(every):
            raise ValueError("the parts of a split overlap: no row may appear twice")

    @property
    def seen_by_prior(self) -> Positions:
        """Every row that may shape the prior or the preprocessing."""
        return np.concatenate([self.prior, self.validation])

    @property
    def train(self) -> Positions:
        """The rows on which the posterior learns."""
        return np.concatenate([self.prior, self.validation, self.certification])


@dataclass(frozen=True)
class Cut:
    """All that decides a split. `test_rows` makes the table's last rows its test set.

    Without `scaler`, a prior that learns from no rows gets none for its preprocessing either.
    """

    seed: int
    prior_fraction: float = 0.0
    test_fraction: float = 0.0
    test_rows: int | None = None
    stratify_test: bool = False
    train_fraction: float = 1.0
    validation: float = 0.0
    scaler: bool = True

    def test(self, labels: NDArray[Any]) -> Positions:
        """Return the test rows. Unless they are stratified, only the number of labels matters."""
        if self.test_rows:
            return np.arange(len(labels))[-self.test_rows :]
        count, shuffled = round(self.test_fraction * len(labels)), self._shuffled(len(labels), "test rows")
        if not self.stratify_test:
            return shuffled[:count]
        # Each class gives the same share of its rows, to within one.
        by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
        return by_class[(2 * np.arange(count) + 1) * len(labels) // (2 * max(count, 1))]

    def split(self, labels: NDArray[Any]) -> Split:
        """Cut the rows. The prior's rows at one fraction begin with its rows at any smaller one."""
        return self._split_beside(self.test(labels), len(labels))

    def sizes(self, rows: int) -> list[int]:
        """Share out the rows outside the test set: to the prior, its validation, and certification."""
        train = round(self.train_fraction * rows)
        if self.prior_fraction == 0:
            aside = self.scaler * min(_SCALER_ROWS, max(2, round(_SCALER_SHARE * train)), train)
            return [aside, 0, train - aside]
        seen = round(self.prior_fraction * train)
        held = min(seen, max(1, round(self.validation * seen))) if self.validation else 0
        return [seen - held, held, train - seen]

    def _split_beside(self, test: Positions, rows: int) -> Split:
        """Cut the rows outside `test` at random. It is given no labels, so that it cannot depend on them."""
        rest = self._shuffled(np.setdiff1d(np.arange(rows), test), "training rows")
        prior, held, certification, _unused = np.split(rest, np.cumsum(self.sizes(len(rest))))
        return Split(prior, held, certification, test)

    def _shuffled(self, rows: Any, stream: str) -> Positions:
        return np.random.default_rng(stream_seed(self.seed, stream)).permutation(rows)


def split_groups(groups: Positions, cut: Cut) -> Split:
    """Cut whole groups as `cut` would rows. Within a part, each group's rows stand together."""
    count = int(groups.max()) + 1
    parts, order = replace(cut, test_rows=None).split(np.zeros(count)), np.argsort(groups, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(groups))[:-1])
    return Split(*(np.concatenate([order[:0], *(members[g] for g in part)]) for part in vars(parts).values()))


def split_in_time(times: NDArray[Any], cut: Cut) -> Split:
    """Give the prior the earliest rows, the latest of them first. No moment is in two parts."""
    order = np.argsort(times, kind="stable")
    train = len(times) - (cut.test_rows or round(cut.test_fraction * len(times)))
    ends = (round(cut.prior_fraction * train), train)
    past, later, test = np.split(
        order, [end if end == len(times) else times[order].searchsorted(times[order[end]]) for end in ends]
    )
    return Split(past[::-1], order[:0], later, test)
