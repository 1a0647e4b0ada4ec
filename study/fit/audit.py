"""From a table and a model's answers to claims: what `boundlab audit` and `boundlab.audit` both call."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from boundlab.models.auditing.audit import audit_rows
from boundlab.models.auditing.rows import AuditedRows, Losses
from boundlab.models.auditing.sources import Predictions, Scores, Source
from boundlab.models.bundle import Bundle
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError
from boundlab.models.results import Result
from study.bundles.base import decoding, describe_data, using
from study.bundles.folder import check_destination
from study.data.sources import Sources
from study.fit.scored import Outputs, published, read_scored


@dataclass(frozen=True)
class AuditOptions:
    """The answers come from a `prediction` column, a `score` for the label `positive`, or a `bundle`.

    `name` is the model's, for the report.
    """

    prediction: str | None = None
    score: str | None = None
    positive: str | None = None
    bundle: Path | None = None
    name: str | None = None
    losses: Losses = field(default_factory=dict)


def audit_table(
    sources: Sources,
    table: Any,
    chosen: AuditOptions,
    asked: ClaimOptions,
    outputs: Outputs,
    source: Source | None = None,
) -> Result:
    """Judge the claims. `source` is a model in memory, in place of those that `chosen` can name."""
    if outputs.out:
        check_destination(outputs.out)
    source = source or _source(chosen)
    if stored := source.stored:
        sources = replace(sources, target=sources.target or stored.result.data["target"])
        asked = stored.asked(asked)
    dataset = read_scored(sources, table, asked, source.needs, source.categories, chosen.losses, bool(stored))
    rows = AuditedRows.of(dataset.inputs, dataset.target, source, asked, chosen.losses)
    about = {
        "name": chosen.name,
        "source": source.to_json(),
        "own_losses": list(chosen.losses),
        "warnings": dataset.warnings,
    }
    bundle = audit_rows(rows, describe_data(dataset), about, stored, outputs.runs)
    return published(bundle, "audit", dataset.description, outputs)


def stored_in(folder: Path) -> Source:
    """Return the model in a bundle, as a source of answers."""
    from boundlab.models.auditing.bundled import source_of

    with using(folder), decoding():
        return source_of(Bundle.read_unchanged(folder), str(folder))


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
