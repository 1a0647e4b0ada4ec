"""A study's PNN run, or its plain baseline, as a bundle."""

from dataclasses import replace
from typing import Any

from boundlab.bounds.promise import majority_warning
from boundlab.bounds.rivals import evidence_of
from boundlab.models.bundle import Bundle
from boundlab.models.ensemble.certified import Certified
from boundlab.models.errors import InputError
from boundlab.models.guard import Sampling, known
from boundlab.models.pnn.own_module import Shape
from boundlab.models.results.result import stamp
from boundlab.models.serialization import Stored
from boundlab.models.stochastic.evaluation import PASSES, Evaluation
from boundlab.models.stochastic.predictor import Predictor
from boundlab.models.tabular.diagnostics import column_warnings, repeated_rows
from boundlab.models.tabular.preprocessing import Preprocessing
from study.bundles.base import describe_classes, labels_of
from study.data.dataset import Dataset
from study.families import Output
from study.families.base import StudyRun
from study.families.pnn.costs import cut_of
from study.families.pnn.outputs import gaussian_of, stored_network
from study.families.pnn.rows import stratified_warning
from study.families.pnn.settings import PNNSettings

# The confidence is below the evidence's own where the study's runs differ in delta.
_AS_RECORDED = ("confidence", "test_error", "posterior_mean_error", "prior_error", "prior_mean_error")


def export(run: StudyRun, dataset: Dataset) -> Bundle:
    """Bundle the run with its certificate as it now stands, which pays for all of its study's choices."""
    certified = isinstance(run.settings, PNNSettings)
    settings: PNNSettings = run.settings.as_pnn()
    first, *later = run.stages.values()
    (labels, classes), cut = labels_of(dataset), cut_of(dataset.description, settings)
    split, prior = cut.split(labels), gaussian_of(first)
    if "preprocessing" in first.notes:
        preprocessing = Preprocessing.from_json(first.notes["preprocessing"])
    else:  # a baseline of the first release, which left out no column
        seen, pooled = dataset.inputs.iloc[split.seen_by_prior], bool(dataset.description.image_shape)
        preprocessing = Preprocessing.fit(seen, pooled=pooled, mark_missing=False, keep_all=True)
    if certified and not settings.learns_scales:
        prior = prior.with_scale(settings.prior_scale)
    network = network_of(settings, first, dataset.description.image_shape, preprocessing.width, len(classes))
    weights = (replace(each, buffers={}) for each in (prior, gaussian_of(later[0]) if certified else prior))
    predictor = Predictor(preprocessing, [], network, *weights)
    summary: dict[str, Any] = {"certificate": None, **run.metrics, **preprocessing.about_encoders()}
    if certified:
        evidence = evidence_of(run.metrics)
        if evidence.n_cert != len(split.certification):
            raise InputError(f"run {run.id} took other test rows. Restore the study file that it came from.")
        summary |= Evaluation.of(predictor, dataset.inputs, labels, split).summary(
            predictor, evidence, classes, settings.seed
        )
        _check_draws(run, summary)
        summary |= {name: run.metrics[name] for name in _AS_RECORDED if name in run.metrics}
    summary["repeated_rows"] = repeated_rows(dataset.inputs, labels, preprocessing, split)
    summary["warnings"] = [
        *dataset.warnings,
        *(majority_warning(summary) if certified else []),
        *column_warnings(dataset.inputs, preprocessing),
        *stratified_warning(cut),
    ]
    about = {"run_id": run.id, "study": run.study, "dataset": dataset.description.name, **stamp()}
    marks = known.marks(preprocessing, dataset.inputs.iloc[split.train], labels[split.train], Sampling())
    summary = about | run.settings.model_dump() | dict.fromkeys(settings.lacking(dict(settings))) | summary
    return Certified(predictor, summary, cut, split, marks, None).bundle(describe_classes(dataset))


def _check_draws(run: StudyRun, summary: dict[str, Any]) -> None:
    """Refuse a bundle that errs more often than the draws behind its certificate did, beyond all chance."""
    error = sum(each["rows"] * (each["error"] or 0) for each in summary["class_errors"]) / summary["n_cert"]
    chance = 3 * (summary["draws"] ** -0.5 + (PASSES * summary["n_cert"]) ** -0.5)  # Hoeffding's, at 3e-8
    if error > summary["errors"] / summary["draws"] + chance:
        raise InputError(
            f"run {run.id} was certified with another network than its prior stored: a file that the network "
            "reads has changed. Run the study again with another --out."
        )


def network_of(
    settings: PNNSettings, first: Output, shape: Shape | None, inputs: int, classes: int
) -> Stored:
    """Return a run's network as data. `shape` is that of its images."""
    if reason := first.notes.get("no_graph"):
        raise InputError(f"{settings.architecture} cannot be stored without its code ({reason}).")
    if "graph" in first.notes:
        return stored_network(first)
    if settings.architecture == "linear":
        return Stored("linear", {"inputs": inputs, "classes": classes})
    if settings.architecture == "cnn4":
        return Stored("cnn4", {"image_shape": shape, "classes": classes})
    return Stored(
        "fcn", {"inputs": inputs, "classes": classes, "width": settings.width, "depth": settings.depth}
    )
