"""From a table to a certified classifier. The order here is what keeps the certificate true.

1. The rows are shuffled blind to their values. The first 40% fit the preprocessing and feed the search.
2. From those alone, the prior's share is chosen, and with it the bound. The prior takes the next rows.
3. Only then is a certification row read: by the posterior, and by the final draws.

Whatever share was chosen, the rows after it were never read, so they are independent of the prior.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from boundlab.bounds import Certificate
from boundlab.bounds.promise import majority_warning
from boundlab.models.claims.evidence import Evidence
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble import learning_curves
from boundlab.models.ensemble.budget import TimeBudget
from boundlab.models.ensemble.certified import Certified
from boundlab.models.ensemble.learners import Problem, own
from boundlab.models.ensemble.posterior import fit_posterior
from boundlab.models.ensemble.prior import Seat, learn_members, learning_curve, vote_prior
from boundlab.models.ensemble.search import MemberSearch, Trial
from boundlab.models.guard import Design, known
from boundlab.models.pnn.network import Gaussian
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.posterior import certify
from boundlab.models.results.result import stamp
from boundlab.models.serialization import Stored
from boundlab.models.steps import Engine, Steps
from boundlab.models.stochastic.evaluation import Evaluation
from boundlab.models.stochastic.predictor import Predictor
from boundlab.models.tabular.diagnostics import column_warnings, repeated_rows
from boundlab.models.tabular.encoders import images
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.splits import Cut, Positions, Split

LEAST_ROWS = 8

_MONTE_CARLO_SHARE = 0.02  # of delta: draws are cheap, and rows are not
_PASSES, _ROUGH_PASSES = 4000, 20
_MOST_NUMBERS = 3e8  # multiplied in all of the final draws
_FEW_DRAWS = 2_000_000  # Fewer would visibly loosen the certificate, so these may take ten times as long.


def passes_over(rows: int, numbers: int) -> int:
    """Return how often the final draws go over the certification rows, whose answers have these `numbers`."""
    usual = _MOST_NUMBERS / numbers
    return max(1, int(min(_PASSES, max(usual, min(_FEW_DRAWS / rows, 10 * usual)))))


@dataclass(frozen=True)
class Options:
    """What the user may choose."""

    seed: int = 0
    test_fraction: float = 0.0
    test_rows: int | None = None
    image_shape: tuple[int, int, int] | None = None
    model: nn.Module | Callable[..., nn.Module] | None = None
    reading: Reading | None = None
    preprocess: Any = None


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


@dataclass(eq=False, repr=False)
class Procedure:
    """One certificate for one table. `labels` are places in `classes`. The test rows are never read.

    Its `preprocessing` has learnt from the `first` rows. Until `problem` is read, it may be replaced by one
    whose pretrained networks have other sizes, which those rows alone may choose.
    """

    _table: pd.DataFrame
    _labels: Positions
    _classes: Sequence[Any]
    _options: Options
    _asked: ClaimOptions
    _design: Design
    _encoded: Rows | None = None
    fixed = False

    def __post_init__(self) -> None:
        options, self.sampling = self._options, self._design.sampling
        self.delta = self._deltas(self._asked.attempt)["delta"]  # as foreseen, for the forecasts
        self._cut = Cut(options.seed, learning_curves.FIRST_SHARE, options.test_fraction, options.test_rows)
        self.first = self._first_rows()
        self.preprocessing = Preprocessing.fit(
            self._table.iloc[self.first],
            pooled=bool(options.image_shape),
            mark_missing=options.model is None,  # the user's module expects the table's own width
            classes=True,
            reading=options.reading,
            transformer=options.preprocess,
            labels=np.asarray(self._classes)[self._labels[self.first]],
        )

    @cached_property
    def problem(self) -> Problem:
        """What the learners are told. Reading it encodes the first rows, and builds the user's module."""
        x, found, options = self._search_rows.x, self._problem(), self._options
        if options.model is None:
            return found
        return replace(found, own=own.prepare(options.model, found, x[:8], options.seed))

    @cached_property
    def _search_rows(self) -> Rows:
        return self._rows(self.first)

    def __getstate__(self) -> dict[str, Any]:
        """Take the features along to a remote head, whose cache may lack them."""
        everyone = np.arange(len(self._table))
        return vars(self) | ({"_encoded": self._rows(everyone)} if self.preprocessing.pretrained else {})

    def learn_prior(
        self, engine: Engine, minutes: float = 5, trials: int | None = None
    ) -> Steps[LearntPrior]:
        """Take steps 1 and 2, for the engine to run."""
        seed = self._options.seed
        search = MemberSearch(self.problem, self._search_rows, TimeBudget(engine, minutes, trials), seed)
        selection = yield from search.run()
        curve = yield from learning_curve(search, selection)
        cut = replace(self._cut, prior_fraction=self._share(curve))
        split = self._split(cut)
        n_cert, error = len(split.certification), curve.at(len(split.prior))
        catoni = learning_curves.best_bound(curve, len(split.prior), n_cert, self.delta)
        price = catoni or math.sqrt(-2 * math.log(self.delta) / (n_cert * error * (1 - error)))
        rows = self._rows(split.prior)
        members, seats, selection = yield from learn_members(search, selection, rows)
        answers = torch.from_numpy(np.stack([search.answers[seat.trial.number] for seat in seats], 1))
        prior = vote_prior(answers, selection, seats, 1 / (price * n_cert), seed)
        vote = Stored("vote", {"members": len(members), "classes": len(self._classes)})
        predictor = Predictor(self.preprocessing, members, vote, prior, prior)
        return LearntPrior(predictor, cut, split, catoni, price, seats, search.trials, answers)

    def certify(self, prior: LearntPrior, attempt: int = 1) -> Certified:
        """Take step 3 as this `attempt` on the table, and sum it all up in plain JSON."""
        predictor, train, seed = prior.predictor, prior.split.train, self._options.seed
        rows = Rows(predictor.features(self._table.iloc[train]), torch.from_numpy(self._labels[train]))
        seen = len(prior.split.prior)
        unseen, sampler = Rows(rows.x[seen:], rows.y[seen:]), predictor.sampler(rows.x)
        passes = passes_over(len(unseen.y), unseen.x.numel())

        def evidence(posterior: Gaussian, passes: int, stream: str) -> Certificate:
            draws, deltas = passes * len(unseen.y), self._deltas(attempt)
            found = certify(
                sampler, posterior, predictor.prior, unseen, draws=draws, seed=seed, stream=stream, **deltas
            )
            return replace(found, catoni=prior.catoni)

        def rough_bound(posterior: Gaussian) -> float:
            return float(evidence(posterior, math.ceil(passes / 40), "posterior validation"))

        posterior = fit_posterior(predictor.prior, rows, seen, prior.price, seed, rough_bound)
        learnt = replace(predictor, posterior=posterior)
        certificate = evidence(posterior, passes, "certificate")
        evaluation = Evaluation.of(learnt, self._table, self._labels, prior.split, unseen)
        summary = evaluation.summary(learnt, certificate, self._classes, seed) | self.sampling.to_json()
        summary |= {
            "prior_scale": float(predictor.prior.scale[0]),
            "confidence": self.sampling.budget(self._asked.confidence, attempt)[1],
            "confidence_asked": self._asked.confidence,
            "attempt": attempt,
            "warnings": majority_warning(summary),
        }
        if (copies := self._design.copies) is not None:
            errors = sampler.row_errors(posterior, unseen, _ROUGH_PASSES, seed)
            summary["row_error"] = float(np.average(errors, weights=copies[prior.split.certification]))
        return self._certified(learnt, summary, prior, self._table, train, certificate)

    def _deltas(self, attempt: int) -> dict[str, float]:
        budget = self.sampling.budget(self._asked.confidence, attempt)[0]
        return {"delta_mc": budget.take(_MONTE_CARLO_SHARE).delta, "delta": budget.each(1).delta}

    def _certified(
        self,
        predictor: Predictor,
        summary: dict[str, Any],
        prior: LearntPrior,
        table: pd.DataFrame,
        learnt: Positions,
        evidence: Certificate | Evidence,
    ) -> Certified:
        """Add what every predictor says of itself, and the record of the rows that it `learnt` from."""
        summary |= prior.members() | self.preprocessing.about_encoders() | stamp()
        summary["repeated_rows"] = repeated_rows(table, self._labels, self.preprocessing, prior.split)
        summary["warnings"] += column_warnings(table, self.preprocessing)
        marks = known.marks(self.preprocessing, table.iloc[learnt], self._labels[learnt], self.sampling)
        return Certified(predictor, summary, prior.cut, prior.split, marks, evidence)

    def _first_rows(self) -> Positions:
        return self._split(self._cut).prior

    def _problem(self) -> Problem:
        encoded, classes = self.preprocessing, len(self._classes)
        width, scaling = encoded.width, (encoded.numbers.centre, encoded.numbers.spread)
        if shape := encoded.image_shape:
            scaling = [images.CENTRE] * width, [images.SPREAD] * width
        origins = [each.origin for each in encoded.inputs] if encoded.pretrained else []
        shape, linear = shape or self._options.image_shape, bool(origins or encoded.of_kind("text"))
        return Problem(width, classes, shape, None, *scaling, linear=linear, origins=origins)

    def _split(self, cut: Cut) -> Split:
        return self._design.split(cut, self._labels)

    def _share(self, curve: learning_curves.Curve) -> float:
        return learning_curves.best_share(curve, len(self._split(self._cut).train), self.delta)

    def _rows(self, positions: Positions) -> Rows:
        if self._encoded is not None:
            return Rows(self._encoded.x[positions], self._encoded.y[positions])
        x = np.empty((len(positions), self.preprocessing.width), np.float32)
        for start in range(0, len(positions), 4096):
            x[start : start + 4096] = self.preprocessing(self._table.iloc[positions[start : start + 4096]])
        return Rows(torch.from_numpy(x), torch.from_numpy(self._labels[positions]))
