"""From a table to a certified classifier. The order here is what keeps the certificate true.

1. The rows are shuffled blind to their values. The first 40% fit the preprocessing and feed the search.
2. From those alone, the prior's share is chosen, and with it the bound. The prior takes the next rows.
3. Only then is a certification row read: by the posterior, and by the final draws.

Whatever share was chosen, the rows after it were never read, so they are independent of the prior.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from boundlab.bounds import Certificate
from boundlab.bounds.promise import majority_warning
from boundlab.models.ensemble import learning_curves
from boundlab.models.ensemble.budget import TimeBudget
from boundlab.models.ensemble.certified import Certified
from boundlab.models.ensemble.learners import Problem, own
from boundlab.models.ensemble.posterior import fit_posterior
from boundlab.models.ensemble.prior import Seat, learn_members, learning_curve, vote_prior
from boundlab.models.ensemble.search import MemberSearch, Trial
from boundlab.models.pnn.network import Gaussian
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.posterior import certify
from boundlab.models.serialization import Stored
from boundlab.models.steps import Engine, Steps
from boundlab.models.stochastic.evaluation import Evaluation
from boundlab.models.stochastic.predictor import Predictor
from boundlab.models.tabular.diagnostics import Diagnostics
from boundlab.models.tabular.fingerprint import row_marks
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.splits import Cut, Positions, Split

LEAST_ROWS = 8

_MONTE_CARLO_SHARE = Decimal("0.02")  # of 1 - confidence: draws are cheap, and rows are not
_PASSES = 4000
_MOST_NUMBERS = 3e8  # multiplied in all of the final draws


@dataclass(frozen=True)
class Options:
    """What the user may choose."""

    confidence: float = 0.965
    seed: int = 0
    test_fraction: float = 0.0
    test_rows: int | None = None
    image_shape: tuple[int, int, int] | None = None
    model: nn.Module | Callable[..., nn.Module] | None = None
    reading: Reading | None = None


@dataclass(frozen=True, eq=False)
class LearntPrior:
    """All that was fixed before a certification row was read. The posterior is still the prior."""

    predictor: Predictor
    cut: Cut
    split: Split
    catoni: float | None
    price: float
    seats: list[Seat]
    trials: list[Trial]
    validation: torch.Tensor  # the members' answers for the search's validation rows

    def members(self) -> dict[str, Any]:
        """Say what was tried and chosen."""
        members = [{"kind": seat.trial.recipe.kind, **seat.trial.recipe.settings} for seat in self.seats]
        return {"prior_fraction": self.cut.prior_fraction, "trials": len(self.trials), "members": members}


class Procedure:
    """One certificate for one table. `labels` are places in `classes`. The test rows are never read."""

    def __init__(
        self, table: pd.DataFrame, labels: Positions, classes: Sequence[Any], options: Options
    ) -> None:
        self._table, self._labels, self._classes, self._options = table, labels, classes, options
        doubt = 1 - Decimal(repr(float(options.confidence)))
        delta_mc = Decimal(f"{doubt * _MONTE_CARLO_SHARE:.1g}")
        self.delta, self.delta_mc = float(doubt - delta_mc), float(delta_mc)
        self._cut = Cut(options.seed, learning_curves.FIRST_SHARE, options.test_fraction, options.test_rows)
        first = self._first_rows()
        self.preprocessing = Preprocessing.fit(
            table.iloc[first],
            pooled=bool(options.image_shape),
            mark_missing=options.model is None,  # the user's module expects the table's own width
            classes=True,
            reading=options.reading,
        )
        self._first = self._rows(first)
        scaling = self.preprocessing.numbers.centre, self.preprocessing.numbers.spread
        self._schema = Problem(self.preprocessing.width, len(classes), options.image_shape, None, *scaling)
        self._schema = replace(self._schema, linear=bool(self.preprocessing.of_kind("text")))
        if options.model is not None:
            prepared = own.prepare(options.model, self._schema, self._first.x[:8], options.seed)
            self._schema = replace(self._schema, own=prepared)

    def learn_prior(
        self, engine: Engine, minutes: float = 5, trials: int | None = None
    ) -> Steps[LearntPrior]:
        """Take steps 1 and 2, for the engine to run."""
        schema, seed = self._schema, self._options.seed
        search = MemberSearch(schema, self._first, TimeBudget(engine, minutes, trials), seed)
        selection = yield from search.run()
        curve = yield from learning_curve(search, selection)
        cut = replace(self._cut, prior_fraction=self._share(curve))
        split = self._split(cut)
        n_cert, error = len(split.certification), curve.at(len(split.prior))
        catoni = learning_curves.best_bound(curve, len(split.prior), n_cert, self.delta)
        price = catoni or math.sqrt(-2 * math.log(self.delta) / (n_cert * error * (1 - error)))
        rows = self._rows(split.prior)
        members, seats, selection = yield from learn_members(search, selection, rows)
        prior = vote_prior(search, selection, seats, 1 / (price * n_cert), seed)
        vote = Stored("vote", {"members": len(members), "classes": schema.classes})
        predictor = Predictor(self.preprocessing, members, vote, prior, prior)
        answers = torch.from_numpy(np.stack([search.answers[seat.trial.number] for seat in seats], 1))
        return LearntPrior(predictor, cut, split, catoni, price, seats, search.trials, answers)

    def certify(self, prior: LearntPrior) -> Certified:
        """Take step 3, and sum it all up in plain JSON."""
        predictor, train, seed = prior.predictor, prior.split.train, self._options.seed
        rows = Rows(predictor.features(self._table.iloc[train]), torch.from_numpy(self._labels[train]))
        seen = len(prior.split.prior)
        unseen, sampler = Rows(rows.x[seen:], rows.y[seen:]), predictor.sampler(rows.x)
        passes = max(1, min(_PASSES, int(_MOST_NUMBERS / unseen.x.numel())))

        def evidence(posterior: Gaussian, passes: int, stream: str) -> Certificate:
            draws, deltas = passes * len(unseen.y), {"delta": self.delta, "delta_mc": self.delta_mc}
            found = certify(
                sampler, posterior, predictor.prior, unseen, draws=draws, seed=seed, stream=stream, **deltas
            )
            return replace(found, catoni=prior.catoni)

        def rough_bound(posterior: Gaussian) -> float:
            return float(evidence(posterior, math.ceil(passes / 40), "posterior validation"))

        posterior = fit_posterior(predictor.prior, rows, seen, prior.price, seed, rough_bound)
        learnt, certificate = (
            replace(predictor, posterior=posterior),
            evidence(posterior, passes, "certificate"),
        )
        evaluation = Evaluation.of(learnt, self._table, self._labels, prior.split, unseen)
        summary = evaluation.summary(learnt, certificate, self._classes, seed) | prior.members()
        summary["prior_scale"] = float(predictor.prior.scale[0])
        diagnostics = Diagnostics(self._table, self._labels, self.preprocessing)
        summary["repeated_rows"] = diagnostics.repeated_rows(prior.split)
        summary["warnings"] = [*majority_warning(summary), *diagnostics.warnings(prior.split)]
        return Certified(learnt, summary, prior.cut, prior.split, self._marks(train), certificate)

    def _first_rows(self) -> Positions:
        return self._split(self._cut).prior

    def _split(self, cut: Cut) -> Split:
        return cut.split(self._labels)

    def _share(self, curve: learning_curves.Curve) -> float:
        return learning_curves.best_share(curve, len(self._split(self._cut).train), self.delta)

    def _marks(self, positions: Positions) -> NDArray[np.uint64]:
        return row_marks(self.preprocessing, self._table.iloc[positions], self._labels[positions])

    def _rows(self, positions: Positions) -> Rows:
        x = np.empty((len(positions), self.preprocessing.width), np.float32)
        for start in range(0, len(positions), 4096):
            x[start : start + 4096] = self.preprocessing(self._table.iloc[positions[start : start + 4096]])
        return Rows(torch.from_numpy(x), torch.from_numpy(self._labels[positions]))
