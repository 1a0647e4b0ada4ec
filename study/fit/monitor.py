"""Adding a file to a monitor's log: what `boundlab monitor` and `boundlab.monitor` both call."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boundlab.models.auditing.rows import AuditedRows
from boundlab.models.auditing.sources import Predictions, Scores, Source, source_in
from boundlab.models.bundle import SUMMARY, Bundle
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError
from boundlab.models.monitoring.watching import Week
from boundlab.models.results import Result
from study.bundles.base import decoding, describe_data, using
from study.data.sources import Sources
from study.fit.audit import stored_in
from study.fit.scored import Outputs, published, read_scored


@dataclass(frozen=True)
class MonitorOptions:
    """The answers come from the `bundle`'s model, or from a `prediction` or `score` column."""

    bundle: Path
    log: Path
    prediction: str | None = None
    score: str | None = None
    positive: str | None = None
    independent: bool = False
    confidence: float | None = None
    runs: Path | None = None
    command: str = ""


def monitor_table(sources: Sources, table: Any, chosen: MonitorOptions) -> Result:
    """Add the rows that are new, and return what the log then shows."""
    with using(chosen.bundle), decoding():
        promised = Result.of(Bundle.read_unchanged(chosen.bundle))
    if not promised.proved or not promised.is_of_one_model:
        raise InputError(
            f"{chosen.bundle} makes no claim about one model's new rows, so there is nothing to watch."
        )
    if chosen.log.resolve().is_relative_to(chosen.bundle.resolve()):
        raise InputError(f"--log {chosen.log} would change the bundle. Choose a folder outside it.")
    source = _column_source(promised, chosen) or stored_in(chosen.bundle)
    asked = _watched_options(promised, source, chosen)
    sources = replace(sources, target=sources.target or promised.data["target"])
    dataset = read_scored(
        sources, table, asked, source.needs, source.categories, are_inputs=bool(source.stored)
    )
    if dataset.description.fingerprint == promised.data["fingerprint"]:
        raise InputError("this is the table that the bundle was made from. Give later rows.")
    rows = AuditedRows.of(dataset.inputs, dataset.target, source, asked, labels=promised.data.get("labels"))
    week = Week(promised, rows, describe_data(dataset), source.stored, dataset.warnings)
    result = week.add_to(chosen.log, chosen.confidence)
    about = replace(dataset.description, name=chosen.log.resolve().name)
    bundle = Bundle("monitor", {SUMMARY: result.summary, "data.json": dict(result.data)})
    published(bundle, "monitor", about, Outputs(runs=chosen.runs, command=chosen.command))
    return result


def _column_source(promised: Result, chosen: MonitorOptions) -> Source | None:
    """Return the column that has the answers, or None if the bundle's own model is to give them."""
    summary = promised.summary
    if chosen.prediction and chosen.score:
        raise InputError("give only one of --prediction and --score.")
    if chosen.prediction:
        return Predictions(chosen.prediction, abstains=promised.proved[0].about.answered is not None)
    if chosen.score:
        stated = summary.get("score", {}).get("positive") or summary.get("source", {}).get("positive")
        if (positive := chosen.positive or stated) is None:
            raise InputError("name the label that a high --score stands for, with --positive.")
        return Scores(chosen.score, positive)
    if promised.bundle and "model.json" in promised.bundle.files:
        return None
    if (source := source_in(summary.get("source", {"class": ""}))) is None:
        raise InputError(f"{chosen.bundle} holds no model. Name its answers with --prediction or --score.")
    return source


def _watched_options(promised: Result, source: Source, chosen: MonitorOptions) -> ClaimOptions:
    """Ask for what the bundle claims. A column of predictions has the threshold in it already."""
    then, sampling = promised.options, promised.sampling
    return replace(
        then,
        claims=[claim.measure.text for claim in promised.proved],
        require=() if isinstance(source, Predictions) else then.require,
        checks=(),
        gap=(),
        group=sampling.column if sampling.reading == "groups" else None,
        time=None,
        independent=sampling.reading != "groups" and (chosen.independent or then.independent),
    )
