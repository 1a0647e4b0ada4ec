"""Measuring a stochastic classifier: its baselines, its error on each class, and its test errors."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from boundlab.bounds import Certificate
from boundlab.bounds.rivals import all_bounds
from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.stochastic.predictor import Predictor
from boundlab.models.tabular.splits import Positions, Split

PASSES = 10
_TEST_ERRORS = {
    "posterior": ("test_error", "posterior_mean_error"),
    "prior": ("prior_error", "prior_mean_error"),
}


class Evaluation:
    """Scores weights of one network on the certification rows and the test rows of a split.

    `encode` turns row positions into the network's rows. `unseen` saves encoding the certification rows.
    """

    def __init__(
        self,
        network: Network,
        encode: Callable[[Positions], Rows],
        labels: Positions,
        split: Split,
        unseen: Rows | None = None,
        *,
        repeats: bool = False,
    ) -> None:
        self._labels, self._split = labels, split
        self.unseen = unseen or encode(split.certification)
        self._test = cache(lambda: encode(split.test))
        self.random = Sampler(network, self.unseen.x[0], repeats=repeats)
        self._mean = Sampler(network, self.unseen.x[0], random=False)

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        table: pd.DataFrame,
        labels: Positions,
        split: Split,
        unseen: Rows | None = None,
    ) -> Self:
        """Score a predictor on the table that it learnt from."""

        def encode(positions: Positions) -> Rows:
            return Rows(predictor.features(table.iloc[positions]), torch.from_numpy(labels[positions]))

        return cls(predictor.blank, encode, labels, split, unseen)

    def baselines(self, prior: Gaussian) -> dict[str, float]:
        """Score the prior's mean, and the prior's most common class, on the certification rows.

        If the prior has no rows, that class is their own most common one, and its bound pays for the choice.
        """
        seen, unseen = self._labels[self._split.seen_by_prior], self._labels[self._split.certification]
        return {
            "holdout_errors": self._mean.errors(prior, self.unseen, 1, 0, "hold-out")[0],
            "majority_error": float((unseen != np.bincount(seen if len(seen) else unseen).argmax()).mean()),
        } | ({} if len(seen) else {"labels_tried": int(self._labels.max()) + 1})

    def test_errors(self, weights: Gaussian, role: str, seed: int, passes: int = PASSES) -> dict[str, float]:
        """Return the stochastic error and the mean's error of a "prior" or "posterior", if rows test them."""
        if not len(self._split.test):
            return {}
        stochastic, mean = _TEST_ERRORS[role]
        return {
            stochastic: self.random.error_rate(weights, self._test(), passes, seed),
            mean: self._mean.error_rate(weights, self._test(), 1, seed),
        }

    def summary(
        self, predictor: Predictor, evidence: Certificate, classes: Sequence[Any], seed: int
    ) -> dict[str, Any]:
        """Return the evidence, the bounds that follow from it, and the estimates, as plain JSON."""
        baselines, split = self.baselines(predictor.prior), self._split
        errors = self.random.row_errors(predictor.posterior, self.unseen, PASSES, seed).double()
        of_class = [errors[self.unseen.y == number] for number in range(len(classes))]
        return {
            **all_bounds(evidence, **baselines),
            **asdict(evidence),
            **baselines,
            **dict.fromkeys(sum(_TEST_ERRORS.values(), ())),
            **self.test_errors(predictor.posterior, "posterior", seed),
            **self.test_errors(predictor.prior, "prior", seed),
            "n_train": len(split.train),
            "n_prior": len(split.seen_by_prior),
            "n_test": len(split.test),
            "class_errors": [
                {"label": label, "rows": len(rows), "error": float(rows.mean()) if len(rows) else None}
                for label, rows in zip(classes, of_class, strict=True)
            ],
        }
