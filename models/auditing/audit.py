"""From a table and a source of answers to an audit's bundle."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundlab.models.auditing.rows import AuditedRows
from boundlab.models.bundle import EVIDENCE, SUMMARY, Bundle
from boundlab.models.claims.judging import Judge
from boundlab.models.results.result import stamp

if TYPE_CHECKING:
    from boundlab.models.auditing.stored import Stored


def audit_rows(
    rows: AuditedRows,
    data: Mapping[str, Any],
    about: Mapping[str, Any],
    stored: "Stored | None",
    runs: Path | None,
) -> Bundle:
    """Judge the claims, and those of the bundle whose model answered, if one did.

    `data` describes the table. `about` goes into the summary, and has the `warnings` so far. The attempt
    is entered in the ledger under `runs`.
    """
    design = stored.design(rows) if stored else rows.design(pixels=bool(data["image_shape"]))
    places, warnings = design.scored(), [*about["warnings"], *rows.warnings]
    if stored:
        unseen, left_out = stored.unseen(rows, design, data["fingerprint"])
        places, warnings = places[unseen[places]], [*warnings, *left_out]
    evidence = rows.evidence(design, places)
    asked = replace(rows.options, attempt=rows.attempts(runs).enter(*rows.entry()))
    found = Judge(asked, rows.labels, design.about(places), rows.said.score)(evidence)
    summary = {"predictor": "audit", "dataset": data["name"], "target": data["target"], **stamp(), **about}
    summary |= found | {"warnings": [*warnings, *found["warnings"]]}
    described = {**data, **({} if rows.labels is None else {"labels": list(rows.labels)})}
    files: dict[str, Any] = {SUMMARY: summary, "data.json": described, EVIDENCE: evidence.to_arrays()}
    if stored:
        summary |= stored.contradictions(rows, design, places) | stored.preprocessing.about_encoders()
    if stored and rows.options.require:  # The claims are about a new threshold, so a new bundle serves it.
        then = stored.result
        summary |= {"served": True, "n_train": then.n_train + len(rows.table), "n_prior": then.n_prior}
        described |= {name: then.data[name] for name in ("target_position", "image_shape")}
        return Bundle("fixed", stored.served(rows, design) | files)
    return Bundle("audit", files)
