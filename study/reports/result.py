"""What the commands found: their results, with the conditions, figures and tables of each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.claims import Claim
from boundlab.models.results import Result
from study.reports import names
from study.reports.picture import ORANGE, Axis, Panel, Picture, Trace, bar
from study.results import Results
from study.tracking.records import Logged, result_of


def told(results: Results, runs: pd.DataFrame) -> dict[str, Result]:
    """Return the commands' results among some runs, by id, the latest first. A study has none."""
    logged = [results.logged[key] for key in runs["run_id"]] if results.is_of_commands else []
    logged.sort(key=lambda run: run.started, reverse=True)
    return {run.id: Result.logged(**found) for run in logged if (found := result_of(run))}


def conditions(result: Result) -> list[str]:
    """Return what must stand beside a promise wherever it is shown, such as how the rows were read."""
    plain = result.sampling.reading == "independent"
    return [*result.findings, *([] if plain else [" ".join(result.sampling.sentences())])]


def pictures(result: Result) -> list[Picture]:
    """Draw each claim along the values that it could have had, and any brackets along their widest."""
    caption = "The dot is what was measured, and the bar is where the true value is proved to lie."
    rates = all(claim.span == (0, 1) for claim in result.proved)
    across = Axis(rate=True, ticks=None if rates else {}, span=(-0.01, 1.01))
    found = [Picture("claims", "The claims", caption, _bars(result.proved, across))]
    if brackets := getattr(result, "brackets", ()):
        low, high = brackets[0].proved
        across = Axis("Nats", span=(low - 1 - (high - low) / 20, high + 1 + (high - low) / 20))
        found.append(Picture("bracket", "The bracket", caption, _bars(brackets, across)))
    return found


def _bars(claims: Sequence[Claim], across: Axis) -> list[Panel]:
    traces, labels = [], []
    for row, claim in enumerate(claims):
        places = np.array([*claim.proved, claim.estimate], float)
        chance = f"but for a chance of {claim.delta:g}" if claim.delta else "always"
        evidence = f"on {claim.rows:,} rows" if claim.estimate is None else claim.evidence_text
        remark = evidence if across.rate else chance
        if across.ticks == {}:  # claims in different units share no axis
            places = np.interp(places, claim.span, (0, 1))
            remark += "\non a scale from {:g} to {:g}".format(*claim.span)
        labels.append(f"{claim.name}: {claim.bound_text}\n{remark}")
        dot = Trace(places[2:], [row], colour=ORANGE, symbol="circle", size=11)
        traces += [bar(row, *places[:2], opacity=0.55), dot]
    return [Panel(traces, across, Axis.of_rows(labels))] if claims else []


def tried(results: Results, run: Logged, summary: Mapping[str, Any]) -> pd.DataFrame:
    """List the kernels or the trials among which a command chose."""
    if kernels := summary.get("kernels_tried"):
        lower = [names.measure_text("lml_lower", each["lower"]) for each in kernels]
        chosen = ["yes"] + [""] * (len(kernels) - 1)
        return pd.DataFrame(
            {"Kernel": [k["kernel"] for k in kernels], "Score on a sample": lower, "Chosen": chosen}
        )
    search = run.tags["key"].partition("-")[0]
    trials = [t for t in results.logged.values() if t.tags["key"].startswith(search) and t is not run]
    rows = []
    for trial in sorted(trials, key=lambda trial: trial.metrics.get("validation_loss", float("inf"))):
        recipe = {name: value for name, value in trial.settings.items() if name not in ("dataset", "seed")}
        error = names.measure_text("validation_error", trial.metrics.get("validation_error"))
        rows.append(
            {
                "Model": recipe["kind"],
                "Validation error": error or "failed",
                "In the vote": "yes" * (recipe in summary.get("members", [])),
                "Settings": ", ".join(
                    f"{name} {names.brief(value)}" for name, value in recipe.items() if name != "kind"
                ),
            }
        )
    return pd.DataFrame(rows)
