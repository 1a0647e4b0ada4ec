"""What a monitor has seen so far."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from boundlab.bounds.promise import confidence_text
from boundlab.models.claims import About, Claim
from boundlab.models.results.charts import Course, Step, Verdict
from boundlab.models.results.result import Figure, Result

_LATEST = 12  # files, in the text


class MonitorResult(Result):
    """The bundle's `claims`, each with its `estimate` on all later `rows` and its `course` over the files."""

    figures_title = "The latest files"
    delta_meaning = "Each side of a claim has a delta: the chance of a false alarm that it is allowed."

    alarm: bool
    rows: int
    claims: list[dict[str, Any]]
    files: list[dict[str, Any]]

    @property
    def title(self) -> str:
        return f"Monitoring {self.watched['title'][0].lower()}{self.watched['title'][1:]}"

    @property
    def proved(self) -> Sequence[Claim]:
        """The claims that are watched. The bundle proved them, and the monitor only tests them."""
        about, terms = About(self.target, self.sampling, self.watched["answered"]), self.options.terms(None)
        return [Claim.from_json(each, terms, about) for each in self.claims]

    @property
    def promise(self) -> str:
        seen = f"{self.rows:,} later rows, from {len(self.files):,} file{'s' if len(self.files) > 1 else ''}"
        return (
            f"The bundle's claims, against {seen}:"
            if self.alarm
            else f"No alarm after {seen}. The bundle claims:"
        )

    @property
    def sentences(self) -> Sequence[str]:
        return [
            f"{claim.statement} {'Contradicted' if stored['contradicted'] else 'So far'}: "
            f"{claim.evidence_text}."
            for claim, stored in zip(self.proved, self.claims, strict=True)
        ]

    @property
    def byline(self) -> str:
        return f"Begun on {self.files[0]['date']}. Last added to on {self.date}, by Boundlab {self.version}."

    @property
    def facts(self) -> dict[str, str]:
        return {"Latest file" if name == "Table" else name: text for name, text in super().facts.items()}

    @property
    def verdicts(self) -> Sequence[Sequence[Verdict]]:
        return [
            [Verdict("Contradicted", "bad") if each["contradicted"] else Verdict("No alarm")]
            for each in self.claims
        ]

    @property
    def charts(self) -> Sequence[Course]:
        caption = (
            "Each dot is what was measured in one file, and the files are numbered in order. The shaded band "
            "is what the bundle claims. A dot may leave it by luck, so the columns below show how near the "
            "evidence of all files so far has come to an alarm."
        )
        found = []
        for claim, stored in zip(self.proved, self.claims, strict=True):
            steps = []
            for file, step in zip(self.files, stored["course"], strict=True):
                seen = replace(claim, estimate=step["estimate"], rows=step["rows"])
                steps.append(
                    Step(f"{file['name']}: {seen.evidence_text}", seen.estimate, step["alarm_share"])
                )
            found.append(Course(f"{claim.name}: {claim.bound_text}{claim.conditions}", caption, claim, steps))
        return found

    @property
    def alarms(self) -> Sequence[str]:
        found = []
        for claim, stored in zip(self.proved, self.claims, strict=True):
            if stored["contradicted"]:
                place, step = next(
                    (p, step) for p, step in enumerate(stored["course"]) if step["alarm_share"] >= 1
                )
                found.append(
                    f"{claim.name} was to be {claim.bound_text}, "
                    f"and was {claim.measure.show(step['estimate'])} in file {place + 1}, "
                    f"{self.files[place]['name']!r}."
                )
        return [f"Alarm: later rows contradict the bundle. {found[0]}", *found[1:]] if found else []

    @property
    def assumptions(self) -> Sequence[str]:
        found = [
            "While the claims hold, there is never an alarm with probability at least "
            f"{confidence_text(self.confidence)}, however many files are added. The claims themselves were "
            f"proved with probability {confidence_text(self.watched['confidence'])}. No alarm is no proof "
            "that they still hold.",
            "That takes the rows of each file as independent, in a random order."
            if self.sampling.reading != "groups"
            else f"Each new {self.sampling.column!r} counts once, with its rows from its first file.",
        ]
        return [*found, "The gaps between subgroups are not watched."] if self.watched["gaps"] else found

    @property
    def figures(self) -> Sequence[Figure]:
        claim = self.proved[0]
        steps = list(enumerate(zip(self.files, self.claims[0]["course"], strict=True), 1))
        return [
            Figure(
                f"File {number}",
                "" if step["estimate"] is None else claim.measure.show(step["estimate"]),
                f"{claim.name}, in {file['counted']:,} rows of {file['name']!r}, added on {file['date']}",
            )
            for number, (file, step) in steps[-_LATEST:]
        ]

    def hints(self, folder: str, table: str) -> list[str]:
        return super().hints(folder, table)[2:]
