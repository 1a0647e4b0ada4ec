"""One result. The command, the report, the notebook and the dashboard all lay out the same words."""

import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from typing import Any, ClassVar, NamedTuple

from boundlab.bounds.promise import confidence_text
from boundlab.models.bundle import EVIDENCE, MANIFEST, Bundle, BundleError
from boundlab.models.claims import Claim
from boundlab.models.claims.evidence import Evidence
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import as_arguments
from boundlab.models.files import path_of
from boundlab.models.guard import Sampling
from boundlab.models.results.charts import Chart, Verdict, claim_charts
from boundlab.models.results.limits import Limit
from boundlab.models.results.page import result_page, result_text

_KINDS = {
    "classification": "stochastic:StochasticResult",
    "fixed": "claims:ClaimsResult",
    "audit": "claims:ClaimsResult",
    "tuned": "tuned:TunedResult",
    "comparison": "comparison:ComparisonResult",
    "monitor": "monitor:MonitorResult",
    "regression": "regression:RegressionResult",
}
_MOST_NAMES = 30
_SOURCES = {
    "prediction": "Prediction column",
    "score": "Score column",
    "positive": "A high score means",
    "value": "Value column",
    "between": "Model column",
    "pair": "Item column",
}


class Figure(NamedTuple):
    """A number that stands beside the claims. A name that is indented belongs to the one before it."""

    name: str
    value: str
    remark: str = ""


class Result:
    """A `summary`, which is what the command's --json prints, with the words for it.

    The summary's keys are attributes. `data` says which table it is about.
    """

    verifier: ClassVar[str] = ""
    """The function that checks a bundle of this kind, by name, since it may need torch."""
    is_of_one_model: ClassVar[bool] = True
    figures_title: ClassVar[str] = "How it compares"
    delta_meaning: ClassVar[str] = "A claim's delta is the chance of being wrong that it was allowed."

    dataset: str
    confidence: float

    def __init__(
        self, summary: dict[str, Any], data: Mapping[str, Any], bundle: Bundle | None = None
    ) -> None:
        self.summary, self.data, self.bundle = summary, data, bundle

    @staticmethod
    def of(bundle: Bundle) -> "Result":
        """Return the result in a bundle."""
        return _class_of(bundle.kind)(bundle.summary, bundle["data.json"], bundle)

    @staticmethod
    def logged(kind: str, summary: dict[str, Any], data: Mapping[str, Any]) -> "Result":
        """Return the result that MLflow keeps, which has no evidence."""
        return _class_of(kind)(summary, data)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("summary", ()):
            raise AttributeError(f"this result has no {name!r}")
        return self.summary[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.summary})

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write its bundle to a folder that is absent or empty."""
        assert self.bundle, "a logged result has no bundle"
        self.bundle.write(path_of(folder))

    @property
    def options(self) -> ClaimOptions:
        """What the user asked to have claimed."""
        return ClaimOptions(**self.summary.get("asked", {}))

    @property
    def sampling(self) -> Sampling:
        """How the rows are taken to have been drawn."""
        return Sampling.in_summary(self.summary)

    @property
    def evidence(self) -> Evidence:
        """The rows that were scored."""
        assert self.bundle, "a logged result has no evidence"
        return Evidence.from_arrays(self.bundle[EVIDENCE], self.summary["subgroups"])

    @property
    def limits(self) -> list[Limit]:
        """Each requirement and check, with what became of it."""
        return Limit.all_in(self.summary, self.proved)

    @property
    def title(self) -> str:
        """What it is a result of."""
        raise NotImplementedError

    @property
    def proved(self) -> Sequence[Claim]:
        """Its claims."""
        raise NotImplementedError

    @property
    def opening(self) -> str:
        """The words that every claim depends on."""
        lead = self.sampling.lead
        if names := list(dict.fromkeys(each["name"] for each in self.summary.get("encoders", []))):
            subject = f"the encoder{'s' * (len(names) > 1)} {' and '.join(names)}"
            lead = f"Provided that {subject} never saw these rows, {lead[0].lower()}{lead[1:]}"
        return f"{lead} probability at least {confidence_text(self.confidence)}"

    @property
    def promise(self) -> str:
        """The sentence that leads."""
        return f"{self.opening}, {'all of this' if len(self.proved) > 1 else 'this'} holds for the model:"

    @property
    def sentences(self) -> Sequence[str]:
        """The lines that complete the promise."""
        return [claim.sentence for claim in self.proved]

    @property
    def proviso(self) -> str:
        """How the model must answer for the promise to be about it."""
        return ""

    @property
    def verdicts(self) -> Sequence[Sequence[Verdict]]:
        """What became of each of its claims."""
        limits = self.limits
        return [
            [each.verdict for each in limits if each.place == place]
            or [Verdict("Proved" if claim.rows else "No rows")]
            for place, claim in enumerate(self.proved)
        ]

    @property
    def charts(self) -> Sequence[Chart]:
        """Its pictures."""
        caption = (
            "The dot is what was measured. The bar is where the true value is proved to lie, allowing for "
            "the luck of which rows were seen."
        )
        if any(verdict.level is not None for own in self.verdicts for verdict in own):
            caption += " An upright line is a limit that it was held against."
        return claim_charts(self.proved, self.verdicts, caption)

    @property
    def alarms(self) -> Sequence[str]:
        """What has failed. It is said before all else, and makes the command exit 1."""
        return [limit.sentence for limit in self.limits if not limit.met]

    @property
    def findings(self) -> Sequence[str]:
        """What else must be read with the promise."""
        return []

    @property
    def conditions(self) -> Sequence[str]:
        """What must stand beside the promise where the assumptions do not, as in a list of results."""
        plain = self.sampling.reading == "independent"
        reading = "" if plain else " ".join(self.sampling.sentences())
        return list(filter(None, [self.proviso, *self.findings, reading]))

    @property
    def assumptions(self) -> Sequence[str]:
        """What the claims rest on."""
        if (attempt := self.summary.get("attempt", 1)) == 1:
            return self.sampling.sentences()
        return [
            *self.sampling.sentences(),
            f"This is attempt {attempt} on this table, and pays for that: the stated probability holds "
            "whichever attempt you pick. That does not cover options that were steered by earlier results.",
        ]

    @property
    def warnings(self) -> Sequence[str]:
        """What was left out or merged, and other reasons to be careful."""
        return self.summary.get("warnings", [])

    @property
    def cautions(self) -> Sequence[str]:
        """What an estimator's `fit`, which prints nothing, must warn of."""
        found = [*self.alarms, *self.warnings]
        if self.sampling.reading != "independent" and self.sampling.source == "guard":
            found.append(" ".join(self.sampling.sentences()))
        return [*found, self.assumptions[-1]] if self.summary.get("attempt", 1) > 1 else found

    @property
    def figures(self) -> Sequence[Figure]:
        """Estimates and rivals, which are no part of the promise."""
        return []

    @property
    def footnote(self) -> str:
        """What must be said under the figures."""
        return ""

    @property
    def model(self) -> str:
        """What names or describes the model, if anything does."""
        return self.summary.get("name") or ""

    @property
    def byline(self) -> str:
        """From what it was made, and when."""
        made = f"Made from {self.data['name']!r}"
        return f"{made} on {self.date}, by Boundlab {self.version}." if "date" in self.summary else f"{made}."

    @property
    def facts(self) -> dict[str, str]:
        """Which model, table and columns it is about."""
        data, sampling, inputs = self.data, self.sampling, []
        if self.bundle and "preprocessing.json" in self.bundle.files:
            from boundlab.models.tabular.preprocessing import Preprocessing

            inputs = Preprocessing.from_json(self.bundle["preprocessing.json"]).columns
        found = {
            "Model": self.model,
            "Table": f"{data['name']}, with {data['rows']:,} rows",
            "Target column": data["target"],
            "Labels": _some(data.get("labels") or []),
            "Input columns": _some(inputs),
            **{
                _SOURCES.get(name, name.title()): value if isinstance(value, str) else ", ".join(value)
                for name, value in self.summary.get("source", {}).items()
            },
            "Subgroups by": ", ".join(dict.fromkeys(claim.by for claim in self.proved if claim.by)),
            "Time column" if sampling.period else "Group column": sampling.column,
        }
        return {name: str(value) for name, value in found.items() if value}

    @property
    def tried(self) -> Sequence[Mapping[str, str]]:
        """A row for each candidate that it was chosen from, unless those were logged as trials."""
        return []

    def uses(self, recipe: Mapping[str, Any]) -> bool:
        """Say whether a trial of its search became part of the model."""
        return recipe in self.summary.get("members", [])

    def hints(self, folder: str, table: str) -> list[str]:
        """Say what to do with its bundle. The arguments are quoted for a shell."""
        return [
            f"Predict:  boundlab predict {folder} NEW_FILE",
            f"Check:    boundlab verify {folder} {table}",
            f"Report:   boundlab report {folder} --html report.html",
        ]

    def text(self, advice: Callable[[str], str] = str) -> str:
        """Return what its command prints. `advice` rewords the sentences that may name a flag."""
        return result_text(self, advice)

    def __repr__(self) -> str:
        return self.text(as_arguments)

    def _repr_html_(self) -> str:
        return result_page(self, whole=False, advice=as_arguments)


def stamp() -> dict[str, str]:
    """Return what a summary says of its own making."""
    return {
        "status": "finished",
        "date": datetime.now(UTC).date().isoformat(),
        "version": metadata.version("boundlab"),
    }


def _some(names: Sequence[Any]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(str, names[:_MOST_NAMES])) + more


def _class_of(kind: str) -> type[Result]:
    if kind not in _KINDS:
        raise BundleError(f"{MANIFEST} names the unknown kind {kind!r}")
    return pkgutil.resolve_name(f"{__package__}.{_KINDS[kind]}")
