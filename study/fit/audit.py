"""From a table and a model's answers to claims: what `boundlab audit` and `boundlab.audit` both call."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundlab.models.auditing.audit import audit_rows
from boundlab.models.auditing.rows import AuditedRows, Losses
from boundlab.models.auditing.sources import Predictions, Scores, Source
from boundlab.models.bundle import Bundle, BundleError, NotABundleError
from boundlab.models.claims.options import ClaimOptions, column_and_bins
from boundlab.models.errors import InputError, LayoutError
from boundlab.models.results import Result
from study.bundles.base import decoding, describe_data
from study.bundles.folder import check_destination, save
from study.data.dataset import Dataset
from study.data.options import FileOptions
from study.data.sources import Sources

if TYPE_CHECKING:
    from boundlab.models.auditing.stored import Stored

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AuditOptions:
    """The answers come from a `prediction` column, a `score` for the label `positive`, or a `bundle`.

    Nothing is written without `out` and `runs`. `name` is the model's, for the report.
    """

    prediction: str | None = None
    score: str | None = None
    positive: str | None = None
    bundle: Path | None = None
    name: str | None = None
    losses: Losses = field(default_factory=dict)
    out: Path | None = None
    runs: Path | None = None
    command: str = ""


def audit_table(
    sources: Sources, table: Any, chosen: AuditOptions, asked: ClaimOptions, source: Source | None = None
) -> Result:
    """Judge the claims. `source` is a model in memory, in place of those that `chosen` can name."""
    if chosen.out:
        check_destination(chosen.out)
    source = source or _source(chosen)
    stored: Stored | None = source if "bundle" in source.to_json() else None  # type: ignore[assignment]
    if stored:
        sources = replace(sources, target=sources.target or stored.result.data["target"])
    dataset = read_scored(sources, table, source, asked, chosen.losses)
    rows = AuditedRows.of(dataset.inputs, dataset.target, source, asked, chosen.losses)
    about = {
        "name": chosen.name,
        "source": source.to_json(),
        "own_losses": list(chosen.losses),
        "warnings": dataset.warnings,
    }
    return published(audit_rows(rows, describe_data(dataset), about, stored), "audit", dataset, chosen)


def read_scored(sources: Sources, table: Any, source: Source, asked: ClaimOptions, losses: Losses) -> Dataset:
    """Read the columns that the claims use, and any others that can be read. Labels stay as typed."""
    measures = asked.wanted(None)
    classes = any(each.target == "classes" for each in measures)
    if (labelled := bool(losses or any(each.target for each in measures))) and not sources.target:
        raise InputError("name the column of true values with --target.")
    parts = [column_and_bins(text) for text in (*asked.by, *asked.gap)]
    typed = [
        *(name for name, bins in parts if not bins),
        asked.group,
        *(source.categories if classes else ()),
    ]
    typed = [name for name in typed if name and name.casefold() != (sources.target or "").casefold()]
    needs = [*source.needs, *(name for name, bins in parts if bins), *filter(None, [asked.time])]
    needs += [each.argument for each in measures if each.reads == "column" and each.argument not in losses]
    options = sources.options.over(FileOptions(types=dict.fromkeys(filter(None, typed), "category")))
    try:
        reader = replace(sources, classes=classes, options=options)
        dataset = reader.load(table, needs=needs, labelled=labelled)
    except LayoutError as error:
        raise InputError(str(error).replace("--type column", "column")) from None
    _log.info(dataset.introduction())
    return dataset


def published(result: Result, verb: str, dataset: Dataset, chosen: AuditOptions) -> Result:
    """Log a result and write its bundle, where the options name a place."""
    assert result.bundle
    if chosen.runs:
        from study.tracking.logger import CommandLog

        CommandLog(verb, chosen.runs, dataset.description, 0, chosen.command).result(result.bundle)
    if chosen.out:
        save(result.bundle, chosen.out)
    return result


def stored_in(folder: Path) -> "Stored":
    """Return the model in a bundle, as a source of answers."""
    from boundlab.models.auditing.stored import Stored

    try:
        with decoding():
            return Stored(Bundle.read_unchanged(folder), str(folder))
    except (BundleError, NotABundleError) as error:
        raise InputError(f"cannot use {folder}: {error}") from None


def _source(chosen: AuditOptions) -> Source:
    if sum(each is not None for each in (chosen.prediction, chosen.score, chosen.bundle)) > 1:
        raise InputError("give only one of --prediction, --score and --bundle.")
    if (chosen.score is None) != (chosen.positive is None):
        raise InputError("--score and --positive go together: name the label that a high score stands for.")
    if chosen.score is not None:
        return Scores(chosen.score, str(chosen.positive))
    if chosen.prediction is not None:
        return Predictions(chosen.prediction)
    return stored_in(chosen.bundle) if chosen.bundle else Source()
