"""Checking a comparison: that it follows from the evidence, and that the evidence is its table's."""

from boundlab.models.bundle import EVIDENCE, Bundle
from boundlab.models.comparing.contest import Contest
from boundlab.models.comparing.entries import Entries, Layout
from boundlab.models.results.comparison import ComparisonResult
from boundlab.models.verifying.findings import UNCHECKED_CLAIMS, Findings, Table, disagreements, same_arrays


def verify(bundle: Bundle, table: Table | None, findings: Findings) -> None:
    """Compute every comparison again."""
    result = ComparisonResult(bundle.summary, bundle["data.json"], bundle)
    labels = result.data.get("labels")
    contest = Contest.from_arrays(bundle[EVIDENCE], result.models, result.subgroups)
    findings.warnings += result.warnings
    findings.check(
        f"all {len(result.comparisons)} comparisons follow from the answers for {result.n_cert:,} rows",
        *disagreements(contest.judge(result.options, labels, result.sampling), result.summary),
    )
    if table is None:
        findings.unchecked.append("that the answers are those of the table: pass the data file")
    else:
        entries = Entries.of(table.inputs, table.target, Layout(**result.source), result.options, labels)
        again = entries.contest(result.sampling)[0]
        findings.check(
            "the answers are those in the table, and no row is missing",
            (list(again.models) == result.models and same_arrays(again.to_arrays(), bundle[EVIDENCE]))
            or "the table has other answers",
        )
    findings.unchecked += UNCHECKED_CLAIMS
