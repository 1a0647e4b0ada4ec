"""One run of `boundlab audit`, from a table to a bundle on disk."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from boundlab.bounds.rates import rows_bound
from boundlab.models.bundle import LEARNT, Bundle, BundleError, NotABundleError
from boundlab.models.claims.auditing import LEAST_ROWS, Audit, audit_answers
from boundlab.models.claims.evidence import NO_ANSWER, WRONG, Answers, Codes, Population
from boundlab.models.claims.judging import contradictions
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import LayoutError, listed
from boundlab.models.tabular.columns import label_codes
from boundlab.models.tabular.fingerprint import row_marks
from boundlab.models.tabular.new_rows import Typist
from study.bundles.base import decoding, describe_classes, labels_of
from study.bundles.claims.columns import answers_in
from study.bundles.folder import check_destination, save
from study.data.dataset import Dataset
from study.data.options import FileOptions
from study.data.sources import Sources
from study.errors import InputError
from study.fit.options import AuditOptions
from study.tracking.logger import CommandLog

_log = logging.getLogger(__name__)


def audit_table(sources: Sources, source: str, chosen: AuditOptions, asked: ClaimOptions) -> Bundle:
    """Judge the claims, and write and return their bundle."""
    check_destination(chosen.out)
    if chosen.bundle:
        try:
            dataset, result = _of_bundle(sources, source, chosen.bundle, asked)
        except (BundleError, NotABundleError) as error:
            raise InputError(f"cannot use {chosen.bundle}: {error}") from None
    else:
        dataset = _load(sources, source, [chosen.prediction, *asked.by, asked.group])
        (truth, labels), data = labels_of(dataset), describe_classes(dataset)
        answers, warnings = answers_in(dataset, labels, chosen.source, asked.requirement(labels))
        result = audit_answers(dataset.inputs, truth, answers, asked, data, [*dataset.warnings, *warnings])
    result.summary["source"] = chosen.source
    CommandLog("audit", chosen.runs, dataset.description, 0, chosen.command).result(bundle := result.bundle())
    save(bundle, chosen.out)
    return bundle


def _load(sources: Sources, source: str, as_typed: list[str | None]) -> Dataset:
    types = FileOptions(types=dict.fromkeys(filter(None, as_typed), "category"))
    try:
        dataset = replace(sources, options=sources.options.over(types)).load(source, needs=())
    except LayoutError as error:
        raise InputError(str(error).replace("--type column", "column")) from None
    _log.info(dataset.introduction())
    return dataset


def _of_bundle(sources: Sources, source: str, folder: Path, asked: ClaimOptions) -> tuple[Dataset, Audit]:
    from boundlab.models.serving import Classifier

    bundle = Bundle.read_unchanged(folder)
    with decoding():
        model, then = Classifier.of(bundle), bundle["data.json"]
    preprocessing, earlier = model.preprocessing, model.summary_.get("asked", {})
    if asked.require and not earlier:
        raise InputError(
            "--require needs fixed scores, and this classifier is stochastic. Certify with --predictor fixed."
        )
    sources = replace(sources, target=sources.target or then["target"])
    dataset = _load(sources, source, [*preprocessing.columns, *asked.by, asked.group])
    typist = Typist(preprocessing, f"{source}, data row", decimal=sources.options.mark)
    table = typist.type(dataset.inputs[preprocessing.columns].set_axis(dataset.inputs.index + 1))
    (truth, labels), known = labels_of(dataset), label_codes(dataset.target, then["labels"]).astype(np.int64)
    if (known < 0).all():
        raise InputError(
            f"{source} has none of the model's labels, {listed(list(map(str, then['labels'])))}. Check "
            "--target."
        )
    rows, warnings = _unseen_rows(bundle, row_marks(preprocessing, table, known), sources, source)
    # From the model's labels to the table's, which may be more or fewer.
    places = np.array(
        [
            *(
                truth[known == place][0] if (known == place).any() else WRONG
                for place in range(len(then["labels"]))
            ),
            NO_ANSWER,
        ]
    )
    said, chances = model.answer(table)
    scores = np.zeros((len(truth), len(labels)))
    scores[:, places[:-1][places[:-1] >= 0]] = chances[:, places[:-1] >= 0]
    requirement = asked.requirement(labels)
    if requirement and (places == WRONG).any():
        raise InputError(
            f"--require needs rows of all of the model's labels, and {source} lacks some. Bring more rows."
        )
    answers = Answers.of(scores, requirement) if requirement else Answers(places[said])
    warnings += [*dataset.warnings, *typist.notes()]
    result = audit_answers(dataset.inputs, truth, answers, asked, describe_classes(dataset), warnings, rows)

    by = [name for name in model.summary_.get("subgroups", {}) if name in dataset.inputs]
    group = earlier.get("group") if earlier.get("group") in dataset.inputs else asked.group
    population = Population.of(
        dataset.inputs, np.where(known < 0, -3, known), ClaimOptions(by=by, group=group)
    )
    overall = {"claim": "error", "by": None, "value": None, "bound": model.summary_["certificate"] or 1.0}
    found = contradictions(
        model.summary_.get("claims", [overall]),
        population.take(rows),
        said[rows],
        then["labels"],
        asked.delta,
    )
    result.summary.update(bundle_claims=found, contradicted=any(claim["contradicted"] for claim in found))
    return dataset, result


def _unseen_rows(bundle: Bundle, marks: Any, sources: Sources, source: str) -> tuple[Codes, list[str]]:
    """Leave out the rows that the model learnt from, unless new rows equal those as often by chance."""
    data, summary = bundle["data.json"], bundle["certificate.json"]
    if LEARNT not in bundle.files:
        then = replace(
            sources, options=FileOptions(), image_shape=data["image_shape"] and tuple(data["image_shape"])
        )
        if then.load_again(source, data["fingerprint"]).description.fingerprint == data["fingerprint"]:
            raise InputError(f"{source} is the table that the model learnt from. Audit it on other rows.")
        return np.arange(len(marks)), [
            "This bundle does not record its rows, so check that none of these was among them."
        ]
    seen = np.isin(marks, bundle[LEARNT]["marks"])
    share = summary.get("n_train", 1) / summary.get(
        "n_prior", 1
    )  # repeats were counted against the prior's rows alone
    chance = share * summary.get("repeated_rows", 0) / summary.get("n_cert", 1)
    if not seen.any():
        return np.arange(len(marks)), []
    if chance < 0.2 and 1 - rows_bound(int((~seen).sum()), len(seen), 0.05) <= chance:
        return np.arange(len(marks)), [
            f"{seen.sum():,} rows equal one that the model learnt from. Its own held-out rows did so about "
            "as often, so they are counted."
        ]
    if (~seen).sum() < LEAST_ROWS:
        raise InputError(
            f"the model learnt from {seen.sum():,} of the {len(seen):,} rows of {source}. Audit it on other "
            "rows."
        )
    return np.flatnonzero(~seen), [
        f"Left out {seen.sum():,} rows that the model learnt from, so the claims are about rows unlike those."
    ]
