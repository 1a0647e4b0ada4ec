"""Which study, scale and data set a page is about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
import streamlit as st

from boundlab.dashboards import panels, result, url
from boundlab.dashboards.live import Visit
from study.reports import names
from study.reports.result import told
from study.reports.search import failures, reasons
from study.results import Results, family_of, metrics_of
from study.tracking.records import Experiment

_LISTED = 200
NONE_YET = "No run has finished here yet. If the study was stopped, run its command again: it resumes."
ALL_FAILED = (
    "Every run here has failed. If they diverged, lower the learning rates with --set. Otherwise mend the "
    "cause and run the same command, which tries them again."
)


class NothingToShowError(Exception):
    """The page ends here, with what to do next."""

    def __init__(self, message: str, command: str = "") -> None:
        super().__init__(message)
        self.message, self.command = message, command


@dataclass(frozen=True)
class Scope:
    """One study's finished and failed `runs` at one scale, on one data set."""

    results: Results
    scale: str
    dataset: str
    runs: pd.DataFrame

    @property
    def parameters(self) -> dict[str, str]:
        """What names it in an address."""
        return {"study": self.results.name, "scale": self.scale, "data": self.dataset}

    def heading(self) -> None:
        """Draw the page's title, and each command's promise, without which its certificate would mislead."""
        panels.title(self.results.title, self.about)
        if found := told(self.results, self.runs):
            with st.container(height=320 if len(found) > 2 else "content"):
                for run, each in found.items():
                    panels.note(f"Run {run[:8]}")
                    result.lead(each)

    def warn(self, *runs: pd.Series) -> None:
        """Draw these runs' warnings, unless the heading has them."""
        if not told(self.results, pd.DataFrame(runs)):
            panels.warnings(line for run in runs for line in run["warnings"].splitlines())

    @property
    def about(self) -> str:
        """Name the data set and, for a study, its scale."""
        return self.dataset + self.results.at(self.scale)

    def finished(self) -> pd.DataFrame:
        """Return the finished runs, or end the page with the reasons why there are none."""
        finished = self.runs[self.runs["status"] == "finished"]
        if finished.empty:
            raise nothing_finished(self.runs)
        return finished


def nothing_finished(runs: pd.DataFrame) -> NothingToShowError:
    """Show why these runs failed, if any did, and return the page's end."""
    return NothingToShowError(ALL_FAILED if show_failures(runs) else NONE_YET)


def show_failures(runs: pd.DataFrame) -> bool:
    """Show why some of these runs failed, and say whether any did."""
    if len(cells := failures(runs)):
        panels.small_table("Why they failed", "failures", cells, links=failure_links(runs))
    return bool(len(cells))


def failure_links(runs: pd.DataFrame) -> list[str]:
    """Return the address of the runs behind each row of `failures`."""
    first = runs.assign(reason=reasons(runs)).drop_duplicates("reason").set_index("reason")
    return [
        url.address("search", study=run["study"], scale=run["scale"], data=run["dataset"], failure=reason)
        for reason, run in first.loc[failures(runs)["Reason"]].iterrows()
    ]


def choose_study(
    visit: Visit, suits: Callable[[Experiment], bool] = bool, missing: str = "", example: str = ""
) -> Results:
    """Let the reader choose among the studies that suit the page. If none does, suggest the `example`."""
    names = [name for name, study in visit.studies().items() if suits(study)]
    if not names:
        raise NothingToShowError(missing, url.grid_command(example, visit.out))
    default = min(names, key=lambda name: not _has_certificates(visit.studies()[name]))
    name = _choose(
        "Study", "study", names, default, forget=("scale", "data", "run", "other", "failure", url.FILTER)
    )
    with st.spinner("Reading the runs"):
        results = visit.results(name)
    for parameter in ("run", "other"):  # pages show only an id's start
        short = st.query_params.get(parameter, "")
        if (
            short
            and len(ids := [key for key in results.logged if key.startswith(short)]) == 1
            and ids != [short]
        ):
            st.query_params[parameter] = ids[0]
    return results


def _has_certificates(study: Experiment) -> bool:
    return "certificate" in metrics_of(study) and bool(family_of(study.facts["family"]).stages)


def choose_scale(results: Results, default: str | None = None) -> str:
    """Let the reader choose a scale. The default is the largest with a finished run."""
    done = set(results.runs.loc[results.runs["status"] == "finished", "scale"].unique())
    default = default or next((scale for scale in results.scales if scale in done), None)
    if not results.scales:
        raise nothing_finished(results.runs)
    if results.is_of_commands:
        return results.scales[0]
    return _choose("Scale", "scale", results.scales, default, forget=("data", "run", "other"))


def choose_scope(results: Results, scale: str | None = None, dataset: str | None = None) -> Scope:
    """Let the reader choose a scale and a data set, starting from these."""
    scale = choose_scale(results, scale)
    runs = results.runs[results.runs["scale"] == scale]
    if not (datasets := sorted({*results.planned[scale], *runs["dataset"]})):
        raise nothing_finished(runs)
    done = sorted(runs.loc[runs["status"] == "finished", "dataset"].unique())
    default = next((name for name in [dataset, *done] if name in datasets), None)
    dataset = _choose("Data set", "data", datasets, default, forget=("run", "other"))
    return Scope(results, scale, dataset, results.metrics.with_ratios(runs[runs["dataset"] == dataset]))


def choose_scope_of_run(results: Results) -> Scope:
    """Let the reader choose a scope, starting from that of the run in the address."""
    asked = results.logged.get(st.query_params.get("run", ""))
    return choose_scope(results, *([asked.tags["scale"], asked.tags["dataset"]] if asked else []))


def choose_run(
    results: Results, runs: pd.DataFrame, name: str = "run", label: str = "Run", skip: str = ""
) -> pd.DataFrame:
    """Offer the best runs and the one in the address, and by default not `skip`.

    Return a table of one row.
    """
    if runs.empty:
        raise nothing_finished(runs)
    found, asked = list(told(results, runs)), st.query_params.get(name)
    runs = results.metrics.ranked(runs)
    # A command's results come before its trials, the latest first: their claims need not be comparable.
    latest = runs["run_id"].map({key: place - len(found) for place, key in enumerate(found)})
    last = latest.fillna((runs["status"] == "superseded").astype(int))
    runs = runs.loc[last.sort_values(kind="stable").index].reset_index(drop=True)
    listed = runs[(runs.index < _LISTED) | (runs["run_id"] == asked)]
    first = "" if found else next(iter(results.metrics.headlines(runs)), "seconds")
    labels = {
        run["run_id"]: f"{rank + 1}. {run['run_id'][:8]} · "
        + (
            run["status"]
            if run["status"] in ("failed", "pruned")
            else (first and names.measure_text(first, run.get(first))) or run.get("kind", "")
        )
        for rank, run in zip(listed.index, listed.to_dict("records"), strict=True)
    }
    order = "latest" if found else "best"
    default = next((key for key in labels if key != skip), None)
    chosen = url.choice(st.sidebar.selectbox, f"{label}, {order} first", name, labels, default)
    if asked not in (None, chosen):
        panels.notice(f"There is no run “{asked}” here, so this is the {order} one.", "warning")
    url.pin(name, chosen)
    return runs[runs["run_id"] == chosen]


def _choose(
    label: str, name: str, options: Sequence[str], default: str | None = None, *, forget: tuple[str, ...]
) -> str:
    chosen = url.choice(st.sidebar.selectbox, label, name, {o: o for o in options}, default, forget=forget)
    if (asked := st.query_params.get(name, chosen)) != chosen:
        panels.notice(
            f"This page has no {label.lower()} “{asked}” to show, so it shows “{chosen}”.", "warning"
        )
    url.pin(name, chosen)
    return chosen
