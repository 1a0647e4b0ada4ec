"""Checking claims: that they follow from the evidence and, given the table, that the evidence is its own."""

import warnings
from dataclasses import replace

import numpy as np

from boundlab.models.auditing.rows import AuditedRows
from boundlab.models.auditing.sources import Said, source_in
from boundlab.models.bundle import Bundle
from boundlab.models.claims.evidence import Answers, Evidence
from boundlab.models.guard import Design
from boundlab.models.results import Result
from boundlab.models.results.claims import ClaimsResult
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.splits import Cut, Split
from boundlab.models.verifying.findings import UNCHECKED_CLAIMS, Findings, Table, disagreements, same_arrays


def verify(bundle: Bundle, table: Table | None, findings: Findings) -> None:
    """Compute every claim again."""
    result = Result.of(bundle)
    assert isinstance(result, ClaimsResult)
    evidence = result.evidence
    findings.warnings += result.warnings
    if result.restated:
        _restate(result, findings)
    else:
        _check_claims(result, evidence, findings)
    if table is None:
        findings.unchecked.append(
            "that the labels and the answers are those of the table: pass the data file"
        )
    else:
        _check_table(bundle, result, evidence, table, findings)
    findings.unchecked += UNCHECKED_CLAIMS


def _check_claims(result: ClaimsResult, evidence: Evidence, findings: Findings) -> None:
    stated, judge = result.summary, result.judge
    if "rule" not in stated:  # its threshold is on the required label's own score
        judge = replace(judge, score=replace(judge.score, positive=None))
    found = judge(evidence, stated.get("own_rows", False))
    if "rule" not in stated and found["requirement"]:
        found["requirement"]["more_rows"] = stated["requirement"]["more_rows"]  # a forecast, and no claim
    findings.check(
        f"all {len(found['claims'])} claims follow from the answers for {len(evidence.rows):,} rows",
        *disagreements(found, stated),
        len(np.unique(evidence.rows)) == len(evidence.rows) or "the evidence counts a row twice",
    )


def _restate(result: ClaimsResult, findings: Findings) -> None:
    """Give the claims that the evidence proves. A stored one fails if its own rows speak against it."""
    for old, new in zip(result.restated, result.proved, strict=True):
        findings.restated.append(f"{new.clause} (it was stored as {old.bound_text})")
        if new.estimate is not None and not old.proved[0] <= new.estimate <= old.proved[1]:
            findings.failed.append(f"{old.name} was stored as {old.bound_text}, but is {new.evidence_text}")


def _check_table(
    bundle: Bundle, result: ClaimsResult, evidence: Evidence, table: Table, findings: Findings
) -> None:
    labels, design = result.data.get("labels"), Design.of(table.inputs, result.sampling)
    source = source_in(result.source) if result.is_audit and not result.summary.get("own_losses") else None
    if source:
        rows = AuditedRows.of(table.inputs, table.target, source, result.options, labels=labels)
    else:
        truth = AuditedRows.truth_of(table.target, labels)
        rows = AuditedRows(
            table.inputs, table.target, labels, truth, Said(evidence.answers), result.options, ()
        )
    population = rows.population(design)
    findings.check(
        "the rows have the labels, subgroups and groups that were counted",
        (
            same_arrays(population.take(evidence.rows).arrays(), evidence.population.arrays())
            and population.subgroups == result.subgroups
        )
        or "the table has other labels, subgroups or groups than were counted",
    )
    if source:
        again = rows.evidence(design, design.scored())
        findings.check(
            "the answers are those in the table, and no row is missing",
            same_arrays(rows.said.answers.take(evidence.rows).arrays(), evidence.answers.arrays())
            or "the table has other answers",
            (np.array_equal(again.rows, evidence.rows) and np.array_equal(again.pilot, evidence.pilot))
            or "some rows were not counted",
        )
    elif bundle.kind == "audit":
        findings.unchecked.append("that the answers are the model's: the bundle does not hold it")
    else:
        _check_model(bundle, result, evidence, table, findings)
    if not result.is_audit:
        split = Split(**bundle["split.safetensors"])
        cut = design.split(Cut(**result.data["cut"]), population.truth)
        findings.check(
            "the split is the one that its seed gives, and its held-out rows are those that were scored",
            (same_arrays(vars(cut), vars(split)) and np.array_equal(split.certification, evidence.rows))
            or "the split is not its seed's",
        )


def _check_model(
    bundle: Bundle, result: ClaimsResult, evidence: Evidence, table: Table, findings: Findings
) -> None:
    from boundlab.models.serving import Classifier, model_in

    labels, rows = result.data.get("labels"), len(evidence.rows)
    with warnings.catch_warnings(record=True, action="always") as notes:
        model = model_in(bundle)
    findings.warnings += [str(note.message) for note in notes or ()]
    typed = typed_rows(table.inputs.iloc[evidence.rows], model.preprocessing)
    if isinstance(model, Classifier):
        said, chances = model.answer(typed)
        answers = Answers.of(chances, result.options.requirement(labels), said, result.options.wanted(labels))
    else:
        answers = Answers(said := model.answer(typed)[0]["prediction"].to_numpy())
    counted = evidence.answers.at(result.threshold)
    differing = int((abs(said - counted) > (0 if labels else 1e-6 * abs(counted).max())).sum())
    stored = evidence.answers.arrays()
    scores = {name: each for name, each in answers.arrays().items() if each.dtype.kind == "f"}
    findings.check(
        f"the model gives the answers that were counted, on {rows - differing:,} of {rows:,} rows",
        # Another processor's rounding may tip a near tie.
        (
            all(np.allclose(each, stored[name], atol=1e-3) for name, each in scores.items())
            and differing <= 1 + rows // 10_000
        )
        or f"the model's answers are not those that were counted: {differing:,} differ",
    )
