"""What `boundlab grid` prints: a study's cost beforehand, and its outcome afterwards."""

import os
import random
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from study.cluster import usable_cpus
from study.cluster.session import RAY_START_SECONDS
from study.config.study_file import Study
from study.engine.halving import Halving, brackets
from study.engine.plan import Run, make_batches, over_seeds, phases, stage_costs
from study.engine.pool_search import searched_parts
from study.engine.runner import Outcome, duration
from study.families.independence import as_vouched
from study.reports import names, seeds
from study.results import Results
from study.storage.stage_cache import StageCache
from study.tracking.links import ui_command

_START_SECONDS = 8  # MLflow and torch
_TRIAL_SECONDS = 0.2
_LOG_SECONDS = 0.01  # for each run
_LOG_BYTES = 60_000


def estimate(
    plans: Sequence[tuple[Study, Sequence[Run]]],
    out: Path,
    search: str | None = None,
    trials: int | None = None,
) -> str:
    """Count each study's runs and stages, and estimate the time and disk for what is not in the store.

    A random sample of the grid stands in for what a search will try.
    """
    store, cpus, lines = StageCache(out), usable_cpus(), list[str]()
    seconds = size = 0.0
    for study, runs in plans:
        lines.append(f"{'It needs ' if lines else ''}{study.label}: {len(runs)} runs")
        lines += [f"  {name}: {count} runs" for name, count in Counter(run.data.name for run in runs).items()]
        if trials and search == "optuna":
            parts = map(over_seeds, searched_parts(runs))
            shuffled = (random.Random(0).sample(part, min(trials, len(part))) for part in parts)
            runs = [run for part in shuffled for point in part for run in point]
            lines.append(f"  Optuna tries {len(runs)} of them, which take about:")
        family, costs, share = study.family, [], 1.0
        if search == "halving":
            sizes = [Halving(family, bracket).sizes for bracket in brackets(runs)]
            finishing = sum(each[-1] for each in sizes)
            lines.append(f"  Halving takes about {finishing} of them to the end. In full they take:")
            share = sum(each[-1] * (1 + (len(each) - 1) / 2) for each in sizes) / max(1, len(runs))
        for index, stage in enumerate(family.stages):
            left = stage_costs(family, runs, index, store)
            total = len({run.keys[index] for run in runs})
            # Which stages a study shares with the store is not known before it has its inherited settings.
            stored = "" if study.file.inherit else f", of which {total - len(left)} are stored"
            lines.append(f"  stage {stage.name}{' (shared)' * stage.shared}: {total}{stored}")
            costs += left
        if priors := {run.prior for run in runs if run.prior}:
            lines.append(f"  distinct priors: {len(priors)}")
        batches = [
            batch.seconds * (1 if family.stages[phase[-1]].shared else share) + _TRIAL_SECONDS
            for phase in phases(family)
            for batch in make_batches(family, runs, phase, store, workers=cpus, gpu=False)
        ]
        unlogged = sum(run.keys[-1] not in store for run in runs)
        if batches:
            work = sum(batches) + unlogged * _LOG_SECONDS
            slight = work < RAY_START_SECONDS
            seconds += work if slight else RAY_START_SECONDS + max(work / cpus, *batches)
        size += sum(cost.bytes for cost in costs) + unlogged * _LOG_BYTES
    time = duration(seconds + _START_SECONDS)
    lines.append(f"Estimate: {time} on this machine's {cpus} CPUs, and {size / 1e6:,.0f} MB of disk.")
    return "\n".join(lines)


def tally(outcome: Outcome) -> str:
    """Say what ran, and what it cost."""
    study, finished = outcome.study, sum(map(len, outcome.ranked.values()))
    lines = [f"{study.label}: {finished} runs finished, {len(outcome.failed)} failed."]
    if outcome.untried:
        lines.append(f"Optuna left {outcome.untried:,} runs of the grid untried. Bounds pay for them too.")
    if outcome.pruned:
        lines.append(f"Halving stopped {outcome.pruned:,} runs early. Bounds pay for them too.")
    if (effort := outcome.effort).computed:
        order = [*(stage.name for stage in study.family.stages), "rung"]
        stages = ", ".join(f"{effort.computed[name]} {name}" for name in order if name in effort.computed)
        lines.append(
            f"Stages computed: {stages}. That took {duration(outcome.seconds)}; the workers used "
            f"{duration(effort.cpu_seconds)} of CPU and at most {effort.peak_bytes / 2**30:.1f} GiB each."
        )
    elif not any(logged.tags["retry"] == "true" for _, logged in outcome.failed):
        lines.append("Nothing was left to compute.")
    if outcome.restated:
        lines.append(f"Restated {outcome.restated} earlier runs, for the larger choice or your new metrics.")
    return "\n".join(lines)


def failures(outcomes: Iterable[Outcome]) -> str:
    """Say how many runs failed and why, or nothing if none did."""
    failed = [logged for outcome in outcomes for _, logged in outcome.failed]
    if not failed:
        return ""
    again = sum(logged.tags["retry"] == "true" for logged in failed)
    retry = f" The same command tries {again} of them again." if again else ""
    lines = [f"{len(failed)} runs failed.{retry}"]
    reasons = Counter(logged.tags["failure"] for logged in failed)
    lines += [f"  {count} failed: {reason}" for reason, count in reasons.most_common(5)]
    if len(reasons) > 5:
        lines.append("  The `failure` column of `boundlab report --csv` has the other reasons.")
    return "\n".join(lines)


def outcome_text(outcome: Outcome, results: Results) -> str:
    """Give the tally, and describe the study's best run on each data set, whichever command made it."""
    study, lines = outcome.study, [tally(outcome)]
    finished = results.metrics.with_ratios(results.finished(study.scale))
    for name in (name for name, ranked in outcome.ranked.items() if ranked):
        runs = results.metrics.ranked(finished[finished["dataset"] == name])
        best, varied = runs.iloc[0], results.varied(runs)
        logged = results.logged[best["run_id"]]
        lines += ["", f"Best run on {name}: {logged.id}"]
        if varied:
            lines.append(f"  {names.assignments(best, varied)}")
        known = study.family.settings.model_fields.keys() & logged.settings.keys()
        settings = study.family.settings.model_construct(**{key: logged.settings[key] for key in known})
        warnings = logged.tags.get("warnings", "")
        verdict = as_vouched(study.family.describe(settings, logged.metrics), warnings)
        lines += [f"  {line}" for line in verdict.splitlines()]
        troubles = {results.logged[run].tags.get("own_trouble") for run in runs["run_id"]} - {None, ""}
        lines += [f"  Warning: {each}" for each in [*warnings.splitlines(), *sorted(map(str, troubles))[:3]]]
        if (count := runs["seed"].nunique()) > 1:
            point, measure = seeds.points(results, runs)[0], results.metrics.comparable(runs)[0]
            chosen = names.assignments(point.iloc[0], [key for key in varied if key != "seed"])
            lines.append(
                f"Best mean over {count} seeds: {measure} {seeds.cell(results, point[measure], count)}"
                + (f", with {chosen}" if chosen else "")
            )
    return "\n".join(lines)


def next_steps(study: Study, out: Path) -> str:
    """Give the commands that show the results."""
    python, folder = shlex.quote(_python()), shlex.quote(str(out))
    boundlab = shlex.quote(str(Path(_python()).with_name("boundlab")))
    if os.environ.get("MLFLOW_TRACKING_URI", "").startswith(("http://", "https://")):
        mlflow = "open the address in MLFLOW_TRACKING_URI"
    else:
        mlflow = ui_command(out, python)
    return (
        f"Dashboard:  {boundlab} dashboard --out {folder}\n"
        f"Report:     {boundlab} report {shlex.quote(study.name)} --out {folder}\n"
        f"MLflow UI:  {mlflow}"
    )


def _python() -> str:
    """Name this interpreter in a way that works whether or not its environment is active."""
    path = Path(sys.executable)
    if os.environ.get("VIRTUAL_ENV") == sys.prefix:
        return "python"
    return str(path.relative_to(Path.cwd()) if path.parent.parent.is_relative_to(Path.cwd()) else path)
