"""The result of comparing models."""

from collections.abc import Mapping, Sequence
from typing import Any

from boundlab.models.claims import About, Claim, Measure
from boundlab.models.claims.difference import Difference
from boundlab.models.results.charts import Bar, Bars, Scale, Verdict, claim_charts
from boundlab.models.results.result import Figure, Result


class ComparisonResult(Result):
    """`comparisons` bound each second model's value minus the first's. The `ranking` follows from them."""

    verifier = "boundlab.models.verifying.comparison:verify"
    is_of_one_model, figures_title = False, "The ranking"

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
    def model(self) -> str:
        return ", ".join(self.models)

    @property
    def verdicts(self) -> Sequence[Sequence[Verdict]]:
        return [
            [
                Verdict(f"{each.order[0]} is ahead", "good", 0)
                if each.order
                else Verdict("Cannot tell", level=0)
            ]
            for each in self.proved
        ]

    @property
    def charts(self) -> Sequence[Bars]:
        caption = (
            "The dot is the difference that was measured, and the bar is where the true one is proved to "
            "lie. Where the bar reaches the upright line at zero, the rows cannot tell the two models apart."
        )
        found = claim_charts(self.proved, self.verdicts, caption)
        if (count := len(self.models)) == 2:
            return found
        places: dict[str, list[Bar]] = {}
        for each in self.ranking:
            bar = Bar(each["model"], _places(each), each["best"] - 0.4, each["worst"] + 0.4)
            places.setdefault(self._title(each["claim"]), []).append(bar)
        caption = "A bar covers every place that a model may hold. Place 1 is the best."
        scale = Scale(range(1, count + 1, 1 + count // 12), ends=(0.5, count + 0.5))
        return [*(Bars(f"{title}: places", caption, bars, scale) for title, bars in places.items()), *found]

    @property
    def assumptions(self) -> Sequence[str]:
        rows = f"{self.n_cert:,} {'items' if self.source.get('pair') else 'rows'}"
        unseen = f"The comparison assumes that no model has seen these {rows}, and that they chose none."
        return [unseen, *super().assumptions]

    @property
    def figures(self) -> Sequence[Figure]:
        found, terms = [], self.options.terms(None)
        for place in self.ranking:
            measure = Measure.parse(place["claim"], terms)
            remark = f"{self._title(place['claim'])}: {_places(place)}"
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

    def _title(self, claim: str) -> str:
        return Claim(Measure.parse(claim, self.options.terms(None))).title


def _places(place: Mapping[str, Any]) -> str:
    return "place " + " to ".join(map(str, dict.fromkeys([place["best"], place["worst"]])))
