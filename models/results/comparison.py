"""The result of comparing models."""

from collections.abc import Sequence
from typing import Any

from boundlab.models.claims import About, Measure
from boundlab.models.claims.difference import Difference
from boundlab.models.results.result import Figure, Result


class ComparisonResult(Result):
    """`comparisons` bound each second model's value minus the first's. The `ranking` follows from them."""

    verifier = "boundlab.models.verifying.comparison:verify"

    comparisons: list[dict[str, Any]]
    ranking: list[dict[str, Any]]
    models: list[str]

    @property
    def title(self) -> str:
        subject = " and ".join(self.models) if len(self.models) == 2 else f"{len(self.models)} models"
        return f"A comparison of {subject}"

    @property
    def proved(self) -> Sequence[Difference]:
        terms, about = self.options.terms(None), About(self.data["target"], self.sampling)
        return [Difference.from_json(each, terms, about) for each in self.comparisons]

    @property
    def promise(self) -> str:
        return f"{self.opening}, {'all of this' if len(self.comparisons) > 1 else 'this'} holds:"

    @property
    def assumptions(self) -> Sequence[str]:
        rows = f"{self.n_cert:,} {'items' if self.source.get('pair') else 'rows'}"
        unseen = f"The comparison assumes that no model has seen these {rows}, and that they chose none."
        return [unseen, *super().assumptions]

    @property
    def figures(self) -> Sequence[Figure]:
        found, terms = [], self.options.terms(None)
        for place in self.ranking:
            measure, ends = (
                Measure.parse(place["claim"], terms),
                dict.fromkeys([place["best"], place["worst"]]),
            )
            remark = f"{place['claim']}, place {' to '.join(map(str, ends))}"
            if place["ties"]:
                remark += f"; not told apart from {', '.join(place['ties'])}"
            value = "" if place["estimate"] is None else measure.show(place["estimate"])
            found.append(Figure(place["model"], value, remark))
        return found

    @property
    def footnote(self) -> str:
        return "The places hold together with the comparisons. The values beside them are estimates."

    def hints(self, folder: str, table: str) -> list[str]:
        return super().hints(folder, table)[1:]
