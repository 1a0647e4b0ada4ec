"""The figures and tables of what one command found."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from boundlab.models.claims import Claim
from boundlab.models.results.regression import RegressionResult
from study.reports import names
from study.reports.picture import ORANGE, Axis, Panel, Picture, Trace, bar
from study.results import Results
from study.tracking.records import Logged


def claims(bars: Sequence[Claim]) -> Picture:
    """Draw each claim's estimate and bound."""
    panel = _spans(
        [f"{b.name}\n{b.bound_text} ({b.evidence_text})" for b in bars],
        [b.proved for b in bars],
        [b.estimate for b in bars],
        Axis(rate=True, span=(-0.01, 1.01)),
    )
    caption = "The dot is what was measured, and the bar is where the true rate is proved to lie."
    return Picture("claims", "The claims", caption, [panel])


def brackets(result: RegressionResult) -> Picture:
    """Draw the deterministic bracket and the tight one, with the exact value where it is known."""
    found = result.brackets
    labels = [f"{f'But for a chance of {b.delta:g}' if b.delta else 'Always'}\n{b.bound_text}" for b in found]
    low, high = found[0].proved
    across = Axis("Nats", span=(low - 1 - (high - low) / 20, high + 1 + (high - low) / 20))
    panel = _spans(labels, [b.proved for b in found], [b.estimate for b in found], across)
    return Picture("bracket", "The bracket", "Where the log marginal likelihood lies.", [panel])


def _spans(
    labels: list[str], spans: list[tuple[float, float]], dots: list[float | None], across: Axis
) -> Panel:
    traces = [bar(row, *span, opacity=0.55) for row, span in enumerate(spans)]
    traces.append(Trace(dots, range(len(dots)), colour=ORANGE, symbol="circle", size=11))
    return Panel(traces, across, Axis.of_rows(labels))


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
