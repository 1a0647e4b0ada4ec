"""One run: its certificate taken apart and put together again, its training, and how to repeat it."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from boundlab.bounds import Certificate, kl_inverse, rivals
from boundlab.bounds.catoni import catoni_bound
from boundlab.bounds.certificate import monte_carlo_bound
from boundlab.bounds.promise import percent
from boundlab.models.claims.certificate import promise
from study.config.study_file import built_in_studies
from study.families.independence import as_vouched
from study.families.registry import built_in_metrics
from study.families.stages import Curves
from study.reports import names
from study.reports.gp_figures import SKETCH
from study.reports.picture import BLUE, GREEN, GREY, ORANGE, SKY, Axis, Panel, Picture, Trace, bar
from study.results import Results, family_of, metric
from study.tracking.provenance import Provenance
from study.tracking.records import Logged

_RIVALS = {"certificate": ORANGE, "holdout_bound": GREEN, "majority_error": GREY, "test_error": GREY}


def promise_of(run: pd.Series, confidence: float) -> str:
    """Return the sentence that the certificate of a study's run stands for."""
    stratified = bool(run.get("stratify_test") == 1)  # it is NaN where a run has no such setting
    return as_vouched(promise(run["certificate"], confidence, stratified=stratified), run["warnings"])


def evidence_of(run: pd.Series) -> Certificate | None:
    """Return the evidence behind a run's certificate, unless its columns fail to give that very number."""
    try:
        evidence = rivals.evidence_of(run.dropna().to_dict())
        return evidence if math.isclose(float(evidence), run["certificate"], rel_tol=1e-9) else None
    except (KeyError, TypeError, ValueError):
        return None


def running_totals(evidence: Certificate) -> dict[str, float]:
    """Return the number reached as each term is added. Only the last two are bounds."""
    single = replace(evidence, priors_tried=1, runs_tried=1)
    sampled = monte_carlo_bound(single)
    budget, constant = evidence.kl / evidence.n_cert, evidence.catoni
    return {
        "Sampled error": evidence.empirical_error,
        "Monte Carlo slack": sampled,
        **({} if constant is None else {"Form of Catoni's bound": catoni_bound(sampled, 0, constant)}),
        "KL": kl_inverse(sampled, budget) if constant is None else catoni_bound(sampled, budget, constant),
        "Confidence": float(single),
        "Price of choosing": float(evidence),
    }


def terms(runs: Mapping[str, pd.Series]) -> pd.DataFrame:
    """List each term of some labelled runs' certificates, if all of them can be taken apart."""
    found = {label: evidence_of(run) for label, run in runs.items() if pd.notna(run.get("certificate"))}
    totals = pd.DataFrame({label: running_totals(evidence) for label, evidence in found.items() if evidence})
    if totals.shape[1] < len(runs):
        return pd.DataFrame()
    steps = (totals - totals.ffill().shift(fill_value=0)).map("{:.2%}".format, na_action="ignore")
    return steps.rename_axis("Term").reset_index()


def what_if(evidence: Certificate, rows: int, confidence: float | None = None) -> float:
    """Redo the arithmetic as though the same error and KL had been seen on other rows. It proves nothing."""
    draws = rows * (evidence.draws // evidence.n_cert)  # as many passes
    share = 1 if confidence is None else (1 - confidence) / (evidence.delta + evidence.delta_mc)
    return float(
        replace(
            evidence,
            n_cert=rows,
            draws=draws,
            errors=-(-evidence.errors * draws // evidence.draws),
            delta=share * evidence.delta,
            delta_mc=share * evidence.delta_mc,
        )
    )


def parts(totals: Mapping[str, float], run: pd.Series, own: Sequence[str] = ()) -> Picture:
    """Draw the terms, if they are known, as steps up to the certificate, and its rivals below it."""
    steps, start = [], 0.0
    for index, (name, total) in enumerate(totals.items()):
        sign, colour = ("+", SKY) if index else ("", BLUE)
        steps.append((name, start, total, colour, f"{sign}{total - start:.2%}"))
        start = total
    colours = {"certificate": ORANGE} | {name: GREEN for name in own if metric(name).bound} | _RIVALS
    rivals = [name for name in colours if pd.notna(run.get(name))]
    # A majority-class error far above the rest would flatten them, so its bar may run off the chart.
    far = {"majority_error", *own}
    reach = max(run[name] for name in rivals if name not in far or run[name] < 2 * run["certificate"])
    for name in rivals:
        text = names.measure_text(name, run[name]) + (" (off the scale)" if run[name] > reach else "")
        steps.append((names.plain(name), 0, min(run[name], 1.2 * reach), colours[name], text))
    traces = []
    for row, (_, start, end, colour, text) in enumerate(steps):
        words = Trace([end], [row], texts=[text], label="left" if end > reach else "right")
        traces += [bar(row, start, end, colour=colour), words]
    error = Axis("Error", rate=True, span=(0, 1.2 * reach))
    panels = [Panel(traces, error, Axis.of_rows([step[0] for step in steps]))]
    if not totals:
        return Picture("certificate-parts", "The certificate", "", panels)
    return Picture(
        "certificate-parts", "The certificate, taken apart", "Each term adds to those above it.", panels
    )


def what_ifs(evidence: Certificate, rows: int, confidence: float | None) -> Picture:
    """Draw the what-ifs against the rows, with the chosen one and the real certificate marked."""
    counts = np.unique(
        np.geomspace(evidence.n_cert / 4, 100 * evidence.n_cert, 40).round().clip(1).astype(int)
    )
    curve = [what_if(evidence, count, confidence) for count in counts.tolist()]
    traces = [
        Trace(counts, curve, "What-if", line="dash"),
        Trace([rows], [what_if(evidence, rows, confidence)], "What-if", symbol="circle-open", size=13),
        Trace([evidence.n_cert], [float(evidence)], "Certificate", ORANGE, symbol="circle", size=11),
    ]
    traces = [
        replace(t, texts=[f"{x:,} rows: {percent(y)}" for x, y in zip(t.x, t.y, strict=True)]) for t in traces
    ]
    panel = Panel(traces, Axis("Certification rows", log=True), Axis("Error", rate=True))
    return Picture("what-if", "What if", "", [panel])


def training(runs: Mapping[str, Curves]) -> Picture:
    """Draw a panel for each curve that follows the training, with a line for each of one or two runs."""
    followed = {
        name
        for curves in runs.values()
        for name, points in curves.items()
        if SKETCH not in name and name != "fit/final" and any(value for _, value in points)
    }
    panels = []
    for name in sorted(followed, key=lambda name: ([*built_in_metrics(), name].index(name), name)):
        (stage, _, measure), traces = name.partition("/"), []
        for (label, curves), colour, line in zip(
            runs.items(), [BLUE, ORANGE], ["solid", "dash"], strict=False
        ):
            if name in curves:
                steps, values = zip(*curves[name], strict=True)
                texts = [f"{step}: {names.measure_text(measure, value)}" for step, value in curves[name]]
                traces.append(
                    Trace(
                        steps, values, label, colour, line, "circle" if len(steps) < 30 else "", texts=texts
                    )
                )
        ticks = {float(step): "" for step in range(max(steps) + 1)} if max(steps) < 6 else None
        across = Axis("Epoch" if stage in ("prior", "posterior") else "Iteration", ticks=ticks)
        panels.append(
            Panel(traces, across, Axis(names.plain(name if name in built_in_metrics() else measure)))
        )
    return Picture("training", "Training", "", panels, across=4)


def _with_new_folder(command: str, run: Logged) -> tuple[str, str]:
    """A command refuses the folder that it has already filled."""
    words, fresh = shlex.split(command), f"repeat-{run.id[:8]}"
    for place, word in enumerate(words):
        if word in ("--out", "--log"):
            words[place + 1] = fresh
        elif word.startswith(("--out=", "--log=")):
            words[place] = f"{word[:6]}{fresh}"
    caveat = "This is the command that made it, with a new folder for its result."
    if "folder" not in run.tags:
        return shlex.join(words), f"{caveat} Run it where it was first run."
    return f"cd {shlex.quote(run.tags['folder'])} && {shlex.join(words)}", caveat


def repeat_command(results: Results, run: Logged) -> tuple[str, str]:
    """Return the command, or "" if it cannot be known, and what to know before running it."""
    start, caveat = run.tags.get("command", ""), ""
    if start and not Provenance.parse(start):
        return _with_new_folder(start, run)
    if not start:
        if not family_of(results.family).stages:
            return "", "This run was recorded without its command."
        study = results.name if results.name in built_in_studies() else f"{results.name}.yaml"
        start = str(Provenance(study, run.tags["dataset"]))
        caveat = "This run was recorded without its paths, so give those of your own study file or table. "
    words = ["--scale", run.tags["scale"], "--out", f"repeat-{run.id[:8]}"]
    idle = family_of(results.family).settings.idle(run.settings)
    for name, value in sorted(run.settings.items()):
        if name not in ("dataset", *idle) and (value is not None or "." in name):
            words += ["--set", f"{name}={names.value_text(value)}"]
    # A shared store would say that the run is finished, and nothing would be computed.
    alone = "env -u MLFLOW_TRACKING_URI " if os.environ.get("MLFLOW_TRACKING_URI") else ""
    caveat += "It computes the run afresh, in a folder of its own."
    if "certificate" in run.metrics:
        caveat += (
            " That folder knows nothing of this study's choices, so only the certificate here pays for them."
        )
    return f"{alone}{start} {shlex.join(words)}", caveat
