"""From a table to a comparison of models: what `boundlab compare` and `boundlab.compare` both call."""

from dataclasses import asdict, replace
from typing import Any

from boundlab.models.bundle import EVIDENCE, SUMMARY, Bundle
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.comparing.entries import Entries, Layout
from boundlab.models.errors import InputError
from boundlab.models.results.result import Result, stamp
from study.bundles.base import describe_data
from study.bundles.folder import check_destination
from study.data.sources import Sources
from study.fit.scored import Outputs, published, read_scored


def compare_table(
    sources: Sources, table: Any, layout: Layout, asked: ClaimOptions, outputs: Outputs
) -> Result:
    """Bound the differences, and write what `outputs` names a place for."""
    if outputs.out:
        check_destination(outputs.out)
    if layout.value:
        kinds = [text.partition(":")[0] for text in asked.claims] or ["mean"]
        if sources.target or kinds not in (["mean"], ["loss"]):
            raise InputError(
                "a log takes no --target, and no --claim but loss, for a --value that is better if lower."
            )
        asked = replace(asked, claims=[f"{kinds[0]}:{layout.value}"])
    as_typed = [layout.between, layout.pair] if layout.value else layout.prediction
    dataset = read_scored(sources, table, asked, layout.columns, as_typed)
    entries = Entries.of(dataset.inputs, dataset.target, layout, asked)
    (contest, sampling), labels = entries.contest(entries.design().sampling), entries.first.labels
    asked = replace(asked, attempt=entries.pay(outputs.runs))
    data = describe_data(dataset) | ({} if labels is None else {"labels": labels})
    summary: dict[str, Any] = {"dataset": data["name"], "target": data["target"], **stamp()}
    summary |= contest.judge(asked, labels, sampling)
    summary["source"] = {name: given for name, given in asdict(layout).items() if given}
    summary["warnings"] = [*dataset.warnings, *entries.warnings]
    bundle = Bundle("comparison", {SUMMARY: summary, "data.json": data, EVIDENCE: contest.to_arrays()})
    return published(bundle, "compare", dataset.description, outputs)
