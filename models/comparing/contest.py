"""Some models' answers on the same rows, and the comparisons that follow from them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boundlab.models.claims.counting import Count
from boundlab.models.claims.difference import Difference
from boundlab.models.claims.evidence import Answers, Evidence
from boundlab.models.claims.measure import Codes, Measure
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.guard import Sampling


@dataclass(frozen=True, eq=False)
class Contest:
    """Each model's evidence, in order. All have the same rows, and a value is NaN where a model lacks one."""

    models: Mapping[str, Evidence]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return its part of a bundle."""
        first = next(iter(self.models.values()))
        shared = replace(first, answers=Answers(np.zeros(0))).to_arrays()
        own = [each.answers.arrays() for each in self.models.values()]
        return shared | {
            f"{place}/{name}": array for place, arrays in enumerate(own) for name, array in arrays.items()
        }

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, NDArray[Any]], names: Sequence[str], subgroups: Mapping[str, list[str]]
    ) -> Self:
        """Undo `to_arrays`."""
        shared, models = Evidence.from_arrays(arrays, subgroups), {}
        for place, name in enumerate(names):
            own = {
                key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{place}/")
            }
            models[name] = replace(shared, answers=Answers.from_arrays(own))
        return cls(models)

    def judge(
        self, options: ClaimOptions, labels: Sequence[Any] | None, sampling: Sampling
    ) -> dict[str, Any]:
        """Return the comparisons, which all hold together, and the ranking that they give, as plain JSON."""
        budget, confidence = sampling.budget(options.confidence, options.attempt)
        any_one, measures = next(iter(self.models.values())), options.wanted(labels)
        population, pairs = any_one.population, list(itertools.combinations(self.models, 2))
        slices: list[tuple[str | None, str | None, Codes]] = [(None, None, np.arange(len(any_one.rows)))]
        slices += [
            (name, value, rows) for name in population.subgroups for value, rows in population.slices(name)
        ]
        parts = iter(budget.parts(len(measures) * len(pairs) * len(slices)))
        found = []
        for measure, pair, (by, value, rows) in itertools.product(measures, pairs, slices):
            names = {"first": pair[0], "second": pair[1], "by": by, "value": value}
            found.append(Difference.between(self._counts(measure, pair, rows), next(parts), **names))
        return {
            "confidence": confidence,
            "attempt": options.attempt,
            "models": list(self.models),
            "comparisons": [each.to_json() for each in found],
            "ranking": [place for measure in measures for place in self._ranking(measure, found)],
            **any_one.about(options, sampling),
        }

    def _counts(self, measure: Measure, names: Sequence[str], rows: Codes) -> Iterator[Count]:
        """Count each of some models, on those of the rows that they all have."""
        shared = np.ones(len(self.models[names[0]].rows), bool)
        for values in (each for name in names for each in self.models[name].answers.values.values()):
            shared &= ~np.isnan(values)
        places = (np.cumsum(shared) - 1)[rows[shared[rows]]]
        for name in names:
            yield Count.of(measure, self.models[name].take(np.flatnonzero(shared)).scored(None).take(places))

    def _ranking(self, measure: Measure, found: Sequence[Difference]) -> list[dict[str, Any]]:
        """Give each model the places that the comparisons leave open to it."""
        orders, places = {each.order for each in found if each.measure == measure and each.by is None}, []
        for name, evidence in self.models.items():
            (count,) = self._counts(measure, [name], np.arange(len(evidence.rows)))
            ahead, behind = (
                [other for other in self.models if (other, name)[::way] in orders] for way in (1, -1)
            )
            places.append(
                {
                    "claim": measure.text,
                    "model": name,
                    "estimate": count.estimate,
                    "best": 1 + len(ahead),
                    "worst": len(self.models) - len(behind),
                    "ties": [other for other in self.models if other not in (name, *ahead, *behind)],
                }
            )
        sign = -1 if "lower" in measure.sides else 1
        return sorted(
            places, key=lambda place: (place["best"], place["worst"], sign * (place["estimate"] or 0))
        )
