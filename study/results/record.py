"""One study's runs, and what they say together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from boundlab.bounds.promise import picked_among
from study.families.metrics import MetricSet
from study.families.registry import family_of
from study.tracking.records import COMMAND_FAMILY, Logged

if TYPE_CHECKING:
    from study.results.library import Library

SCALES = ("paper", "laptop", "smoke")


@dataclass(frozen=True, eq=False)
class Results:
    """One study's record.

    Attributes:
        runs: A row for each run that has ended.
        settings: Which of its columns are settings.
        report: The module in `study.reports` that draws it, or "".
        notes: By scale, how that scale differs from the paper.
        planned: By scale and data set, how many runs were declared.
        companions: The studies that run beside it, in the same `library`.
        logged: The runs as MLflow has them, by id.
        metrics: The label, direction and rounding of its results.
        own: Which of those are the user's own.
    """

    name: str
    title: str
    family: str
    report: str
    notes: Mapping[str, str]
    planned: Mapping[str, Mapping[str, int]]
    settings: list[str]
    runs: pd.DataFrame
    companions: list[str]
    library: "Library"
    logged: Mapping[str, Logged] = field(default_factory=dict)
    metrics: MetricSet = field(default_factory=MetricSet)
    own: Sequence[str] = ()

    @property
    def scales(self) -> list[str]:
        """The scales at which it has been started, largest first."""
        return [scale for scale in SCALES if scale in self.planned] or list(self.planned)

    @property
    def is_of_commands(self) -> bool:
        """Whether it logs `certify`, `audit` or `regress`, and is no study."""
        return self.family == COMMAND_FAMILY

    def at(self, scale: str) -> str:
        """Return " at paper scale" or the like, or nothing where its file has no other scale."""
        return f" at {scale} scale" if len(self.notes) > 1 else ""

    def finished(self, scale: str) -> pd.DataFrame:
        """Return the finished runs at one scale."""
        return self.runs[(self.runs["scale"] == scale) & (self.runs["status"] == "finished")]

    def varied(self, runs: pd.DataFrame) -> list[str]:
        """Name the settings that differ among some of its runs."""

        def differs(name: str) -> bool:  # as it was set: the column `draws` also varies with the rows
            values = (self.logged[run].settings.get(name) for run in ids)
            first = next(values)
            return any(value != first for value in values)

        ids = runs["run_id"].tolist()
        return [name for name in self.settings if runs[name].nunique(dropna=False) > 1 and differs(name)]

    def heeding(self, runs: pd.DataFrame, setting: str) -> pd.Series:
        """Return a setting's values in those of some runs that do not ignore it."""
        return runs[setting][[setting not in self._idle[run] for run in runs["run_id"].tolist()]]

    @cached_property
    def _idle(self) -> dict[str, tuple[str, ...]]:
        idle, rows = family_of(self.family).settings.idle, self.runs[["run_id", *self.settings]]
        return {row.pop("run_id"): idle(row) for row in rows.to_dict("records")}

    def warnings(self, runs: pd.DataFrame) -> list[str]:
        """Return each warning of some runs once, with the data set and how many of its runs have it."""
        found = []
        for dataset, own in runs.groupby("dataset") if "warnings" in runs else []:
            counts = Counter(line for lines in own["warnings"].dropna() for line in lines.splitlines())
            found += [
                f"{dataset}, {count:,} of {len(own):,} runs: {line}" for line, count in counts.most_common(8)
            ]
        return found

    def confidence(self, run: pd.Series) -> float:
        """Return the probability with which a run's certificate holds, as its command stated it."""
        rivals = self._certified(run["dataset"]) if not self.is_of_commands else run.to_frame().T
        return min(1 - (rivals["delta"].max() + rivals["delta_mc"].max()), run.get("confidence", 1))

    def best_of(self, dataset: str) -> tuple[float, str]:
        """Return the confidence of the best certificate on a data set, and why if that is not its own."""
        runs = self._certified(dataset)
        if not self.is_of_commands or len(runs) < 2:
            return min(
                (self.confidence(run) for _, run in runs.nsmallest(1, "certificate").iterrows()), default=0
            ), ""
        return picked_among((runs["delta"] + runs["delta_mc"]).tolist())

    def _certified(self, dataset: str) -> pd.DataFrame:
        runs = self.runs.reindex(columns=["dataset", "certificate", "delta", "delta_mc"])
        runs = runs.assign(**self.runs.filter(["confidence"]))
        return runs[runs["dataset"] == dataset].dropna(subset="certificate")

    def statuses(self, runs: pd.DataFrame) -> Counter[str]:
        """Count some runs by status. A trial of `tune` that met only some of the folds counts as pruned."""
        counts = Counter(runs["status"].value_counts().to_dict())
        if self.is_of_commands and "folds" in runs:
            finished = runs[runs["status"] == "finished"]
            searches = finished["run_id"].map(lambda run: self.logged[run].tags["key"].partition("-")[0])
            early = int((finished["folds"] < finished["folds"].groupby(searches).transform("max")).sum())
            counts.update(finished=-early, pruned=early)
        return counts

    def tally(self, scale: str, dataset: str | None = None) -> Counter[str]:
        """Count the runs at a scale by their status, and those that are declared but "not run"."""
        runs, planned = self.runs[self.runs["scale"] == scale], self.planned[scale]
        counts = self.statuses(runs if dataset is None else runs[runs["dataset"] == dataset])
        declared = sum(planned.values()) if dataset is None else planned.get(dataset, 0)
        counts["not run"] = max(0, declared - counts.total())
        return counts

    def gaps(self, scale: str) -> list[str]:
        """Say, for each data set, which runs have failed or are yet to come."""
        gaps, words = [], {"failed": "failed", "not run": "yet to run"}
        for dataset, planned in self.planned[scale].items():
            counts = self.tally(scale, dataset)
            if parts := [f"{counts[status]} {what}" for status, what in words.items() if counts[status]]:
                gaps.append(f"{dataset}: of {planned} runs, {' and '.join(parts)}.")
        return gaps
