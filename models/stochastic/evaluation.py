"""Measuring a stochastic classifier: its baselines, its error on each class, and its test errors."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import torch

from bounds import Certificate
from bounds.rivals import all_bounds
from models.pnn.objectives import Rows
from models.stochastic.predictor import Predictor
from models.tabular.splits import Positions, Split

_PASSES = 10


class Evaluation:
    """A predictor and the table that it learnt from. `unseen` saves encoding the certification rows again."""

    def __init__(
        self,
        predictor: Predictor,
        table: pd.DataFrame,
        labels: Positions,
        split: Split,
        unseen: Rows | None = None,
    ) -> None:
        self._predictor, self._table, self._labels, self._split = predictor, table, labels, split
        self._unseen = unseen or self._rows(split.certification)
        self._random = predictor.sampler(self._unseen.x)
        self._mean = predictor.sampler(self._unseen.x, random=False)

    def sample(self, passes: int, seed: int) -> tuple[int, int]:
        """Return the posterior's mistakes and predictions in whole passes over the certification rows."""
        return self._random.errors(self._predictor.posterior, self._unseen, passes, seed, "examination")

    def baselines(self) -> dict[str, float]:
        """Score the prior's mean, and the prior's most common class, on the certification rows."""
        majority = np.bincount(self._labels[self._split.seen_by_prior]).argmax()
        return {
            "holdout_errors": self._mean.errors(self._predictor.prior, self._unseen, 1, 0, "hold-out")[0],
            "majority_error": float((self._labels[self._split.certification] != majority).mean()),
        }

    def summary(self, evidence: Certificate, classes: Sequence[Any], seed: int) -> dict[str, Any]:
        """Return the evidence, the bounds that follow from it, and the estimates, as plain JSON."""
        baselines, split = self.baselines(), self._split
        return {
            **all_bounds(evidence, **baselines),
            **asdict(evidence),
            **baselines,
            **self._test_errors(seed),
            "n_train": len(split.train),
            "n_prior": len(split.seen_by_prior),
            "n_test": len(split.test),
            "class_errors": self._class_errors(classes, seed),
        }

    def _class_errors(self, classes: Sequence[Any], seed: int) -> list[dict[str, Any]]:
        errors = self._random.row_errors(self._predictor.posterior, self._unseen, _PASSES, seed).double()
        of_class = [errors[self._unseen.y == number] for number in range(len(classes))]
        return [
            {"label": label, "rows": len(rows), "error": float(rows.mean()) if len(rows) else None}
            for label, rows in zip(classes, of_class, strict=True)
        ]

    def _test_errors(self, seed: int) -> dict[str, float | None]:
        prior, posterior = self._predictor.prior, self._predictor.posterior
        measures = {
            "test_error": (self._random, posterior, _PASSES),
            "posterior_mean_error": (self._mean, posterior, 1),
            "prior_error": (self._random, prior, _PASSES),
            "prior_mean_error": (self._mean, prior, 1),
        }
        if not len(self._split.test):
            return dict.fromkeys(measures)
        test = self._rows(self._split.test)
        return {
            name: sampler.error_rate(weights, test, passes, seed)
            for name, (sampler, weights, passes) in measures.items()
        }

    def _rows(self, positions: Positions) -> Rows:
        features = self._predictor.features(self._table.iloc[positions])
        return Rows(features, torch.from_numpy(self._labels[positions]))
