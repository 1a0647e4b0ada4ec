"""Checking claims: that they follow from the evidence and, given the table, that the evidence is its own."""

import math
from typing import Any

import numpy as np

from boundlab.models.bundle import EVIDENCE, SUMMARY, Bundle
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.judging import judge
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.tabular.design import Design
from boundlab.models.tabular.splits import Cut, Split
from study.bundles.base import Findings, check_labels, labels_of
from study.bundles.claims.columns import answers_in
from study.data.dataset import Dataset


def verify(bundle: Bundle, dataset: Dataset | None, findings: Findings) -> None:
    """Compute every claim again."""
    summary, labels = bundle[SUMMARY], bundle["data.json"]["labels"]
    asked, evidence = (
        ClaimOptions(**summary["asked"]),
        Evidence.from_arrays(bundle[EVIDENCE], summary["subgroups"]),
    )
    findings.warnings += summary["warnings"]
    found = {name: value for name, value in judge(evidence, asked, labels).items() if name != "warnings"}
    findings.check(
        f"all {len(found['claims'])} claims follow from the answers for {len(evidence.rows):,} rows",
        *(
            f"{SUMMARY} states {name} that the evidence does not give"
            for name in found
            if not _alike(found[name], summary[name])
        ),
        len(np.unique(evidence.rows)) == len(evidence.rows) or "the evidence counts a row twice",
    )
    if dataset is None:
        findings.unchecked.append(
            "that the labels and the answers are those of the table: pass the data file"
        )
    elif check_labels(labels, labels_of(dataset)[1], findings):
        population = Population.of(dataset.inputs, labels_of(dataset)[0], asked)
        findings.check(
            "the rows have the labels, subgroups and groups that were counted",
            (
                _same(population.take(evidence.rows).arrays(), evidence.population.arrays())
                and population.subgroups == summary["subgroups"]
            )
            or "the table has other labels, subgroups or groups than were counted",
        )
        (_check_model if bundle.kind == "fixed" else _check_columns)(
            bundle, dataset, population, evidence, findings
        )
    findings.unchecked += [
        "that the model had not seen the rows that were scored, and that the claims were chosen beforehand",
        "that the rows, or their groups, are independent draws from the distribution that you care about",
    ]


def _check_model(
    bundle: Bundle, dataset: Dataset, population: Population, evidence: Evidence, findings: Findings
) -> None:
    from boundlab.models.stochastic.predictor import Predictor

    summary, split = bundle[SUMMARY], Split(**bundle["split.safetensors"])
    asked = ClaimOptions(**summary["asked"])
    design = Design.of(dataset.inputs, population.groups, asked.group, asked.time)
    again = design.split(Cut(**bundle["data.json"]["cut"]), population.truth)
    findings.check(
        "the split is the one that its seed gives, and its held-out rows are those that were scored",
        (_same(vars(again), vars(split)) and np.array_equal(split.certification, evidence.rows))
        or "the split is not its seed's",
    )
    chances = Predictor.from_files(bundle).chances(dataset.inputs.iloc[evidence.rows])
    answers, threshold = (
        Answers.of(chances, asked.requirement(bundle["data.json"]["labels"])),
        summary["threshold"],
    )
    differing = int((answers.at(threshold) != evidence.answers.at(threshold)).sum())
    scored = answers.score is None or np.allclose(
        answers.score, np.asarray(evidence.answers.score), atol=1e-3
    )
    findings.check(
        f"the model gives the answers that were counted, on {len(evidence.rows) - differing:,} of "
        f"{len(evidence.rows):,} rows",
        # Another processor's rounding may tip a near tie.
        (scored and differing <= 1 + len(evidence.rows) // 10_000)
        or f"the model's answers are not those that were counted: {differing:,} differ",
    )


def _check_columns(
    bundle: Bundle, dataset: Dataset, population: Population, evidence: Evidence, findings: Findings
) -> None:
    summary, labels = bundle[SUMMARY], bundle["data.json"]["labels"]
    if not {"prediction", "score"} & {*(source := summary.get("source", {}))}:
        findings.unchecked.append("that the answers are the model's: the bundle does not hold it")
        return
    answers = answers_in(dataset, labels, source, ClaimOptions(**summary["asked"]).requirement(labels))[0]
    rest = np.setdiff1d(np.arange(len(population.truth)), evidence.rows)
    findings.check(
        "the answers are those in the table, and no row is missing",
        _same(answers.take(evidence.rows).arrays(), evidence.answers.arrays())
        or "the table has other answers",
        np.array_equal(rest if answers.score is None else answers.score[rest], evidence.pilot)
        or "some rows were not counted",
    )


def _same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def _alike(found: Any, stated: Any) -> bool:
    if isinstance(found, dict) and isinstance(stated, dict):
        return found.keys() == stated.keys() and all(_alike(found[key], stated[key]) for key in found)
    if isinstance(found, list) and isinstance(stated, list):
        return len(found) == len(stated) and all(map(_alike, found, stated))
    if isinstance(found, float) and isinstance(stated, int | float):
        return math.isclose(found, stated, rel_tol=1e-9, abs_tol=1e-300)
    return found == stated
