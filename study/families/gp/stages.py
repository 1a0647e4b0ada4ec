"""The one stage of a GP run, as workers compute it, and its bundle. One call's jobs share their shape."""

import logging
import math
import time
from dataclasses import asdict, fields, replace
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from gpytorch.kernels import Kernel

from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from boundlab.models.gp.figures import fit_figures, held_out_figures
from boundlab.models.gp.methods import LARGEST_EXACT_LML, MOST_STEPS, UNPROVED
from boundlab.models.gp.optimise import Stop
from boundlab.models.gp.persistence import bundle_of, choices_of, frozen, hyperparameters_of, refit
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.progress import is_checkpoint
from boundlab.models.gp.rows import RandomCut, RegressionRows
from boundlab.models.gp.settings import FitSettings
from boundlab.models.pnn.randomness import seeded
from boundlab.models.tabular.preprocessing import Preprocessing
from study.bundles.base import describe_data
from study.code.reference import Code
from study.data.dataset import Dataset
from study.families import Job, Output
from study.families.base import StudyRun
from study.families.gp.settings import GPSettings
from study.families.stages import Curves, Metrics

_log = logging.getLogger(__name__)

_SCORES = ("lml_lower", "rmse", "nlpd")
_COMPARED, _CLOSE = 100, 1e-3  # test rows whose exact variance is found, and how closely
_SKETCHED = 100  # points; the record thins longer curves


def fit(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Fit and test each job's model."""
    runs: list[GPSettings] = [job.settings for job in jobs]
    first, rows = runs[0], rows_of(dataset, runs[0])
    if first.hyperparameters == "own":
        return [_learn(run, rows, device) for run in runs]
    shared = GPSettings(method="exact", seed=first.seed, max_iter=first.max_iter, tol=first.tol)
    exact = GaussianProcess(
        *rows.train, replace(_settings(shared, device), kernel=_kernel(first, rows))
    ).fit()
    return [_evaluate(run, rows, device, exact) for run in runs]


def export(run: StudyRun, dataset: Dataset) -> Bundle:
    """Bundle the run's hyperparameters and choices. Its figures are computed again from those."""
    [stage], cut = run.stages.values(), _cut(dataset, run.settings)
    if reason := stage.notes.get("no_kernel"):
        raise InputError(f"{run.settings.kernel} cannot be stored without its code: {reason}.")
    if "preprocessing" in stage.notes:
        preprocessing = Preprocessing.from_json(stage.notes["preprocessing"])
    else:  # such a run left out no column, and kept only the hyperparameters
        preprocessing = Preprocessing.fit(dataset.inputs.iloc[cut.split().prior], keep_all=True)
        if run.settings.method != "exact":
            _log.warning(
                "This run kept no inducing points, so they are chosen afresh. The bundle's figures may "
                "differ from the run's."
            )
    rows = RegressionRows.of(dataset.inputs, dataset.target, cut.split(), preprocessing)
    model = refit(frozen(_settings(run.settings, "cpu"), stage.notes), rows.train, stage.arrays)
    about = {"run_id": run.id, "study": run.study, "dataset": dataset.description.name, "status": "finished"}
    summary = about | {"target": dataset.target.name, **run.settings.model_dump(), "lml_exact": None}
    summary |= run.metrics | fit_figures(model) | held_out_figures(model, rows.test)
    summary["warnings"] = [*dataset.warnings, *([] if model.lml_proved else [UNPROVED])]
    return bundle_of(model, preprocessing, summary, describe_data(dataset) | {"cut": asdict(cut)})


def rows_of(dataset: Dataset, run: GPSettings) -> RegressionRows:
    """Return the rows that a run trains and tests on, encoded as the training rows decide."""
    split = _cut(dataset, run).split()
    preprocessing = Preprocessing.fit(dataset.inputs.iloc[split.prior], reading=dataset.reading)
    return RegressionRows.of(dataset.inputs, dataset.target, split, preprocessing)


def check_code(dataset: Dataset, settings: GPSettings) -> list[str]:
    """Refuse a function that gives no kernel for this table's rows."""
    shared = settings.model_dump(include={"seed", "test_fraction", "max_rows"})
    _check_kernel(dataset, type(settings)(**shared, kernel=settings.kernel), settings.code["kernel"].key)
    return []


@lru_cache(maxsize=64)
def _check_kernel(dataset: Dataset, run: GPSettings, key: str) -> None:
    rows, code = rows_of(dataset, run), run.code["kernel"]
    code.load()
    with code.blamed(
        f"gives no kernel for the {rows.train[0].shape[1]} inputs of {dataset.description.name}"
    ):
        if not isinstance(kernel := _kernel(run, rows), Kernel):
            raise TypeError(f"it gave a {type(kernel).__name__}, not a gpytorch.kernels.Kernel")
        GaussianProcess(*rows.train, FitSettings(kernel=kernel))  # which tries it on a sample


def _cut(dataset: Dataset, run: GPSettings) -> RandomCut:
    return RandomCut(dataset.description.rows, run.seed, *run.sizes(dataset.description.rows))


def _settings(run: GPSettings, device: str) -> FitSettings:
    shared = {field.name for field in fields(FitSettings)} - {"kernel"}
    return FitSettings(**run.model_dump(include=shared), device=device, random_state=run.seed, start="unit")


def _kernel(run: GPSettings, rows: RegressionRows) -> Any:
    """Return the kernel's name, or what the user's function makes."""
    if not isinstance(run.kernel, Code):
        return run.kernel
    with seeded(run.seed, "kernel", torch.device("cpu")):
        return run.kernel.load()(rows.train[0].shape[1])


def _learn(run: GPSettings, rows: RegressionRows, device: str) -> Output:
    started, settings = time.process_time(), replace(_settings(run, device), kernel=_kernel(run, rows))
    model = GaussianProcess(*rows.train, settings).fit(rows.test if run.test_progress else None)
    metrics = {"cpu_seconds": time.process_time() - started, **_checkpoints(model.history)}
    if model.n_train <= LARGEST_EXACT_LML and (exact := model.exact_lml()) is not None:
        metrics["lml_exact"] = exact
    return _output(model, metrics | _variance_error(model, model, rows), rows)


def _evaluate(run: GPSettings, rows: RegressionRows, device: str, exact: GaussianProcess) -> Output:
    """Bracket the LML at the exact GP's hyperparameters, with no training."""
    model = exact.frozen(_settings(run, device))
    if not math.isclose(exact.noise, model.noise):
        return Output(failure="a Cholesky factorisation failed at the exact GP's hyperparameters")
    metrics = {"lml_exact": exact.lml_exact, "converged": float(exact.stop_reason == Stop.CONVERGED)}
    if run.method == "neighbour":
        metrics |= {f"slack_{name.replace('-', '_')}": s for name, s in model.logdet_slacks().items()}
    return _output(model, metrics | _variance_error(model, exact, rows), rows)


def _variance_error(model: GaussianProcess, alike: GaussianProcess, rows: RegressionRows) -> Metrics:
    """Return the mean of |variance / exact - 1|, if a model `alike` in its hyperparameters brackets that."""
    if not rows.test:
        return {}
    x = rows.test[0][:_COMPARED]
    ends, widths = alike.bounds(x, _CLOSE, MOST_STEPS)
    ratios = np.square(model.predict(x)[1] / ends[:, 2:].mean(1))
    return {"variance_error": float(np.abs(ratios - 1).mean())} if widths.max() <= 10 * _CLOSE else {}


def _metrics(model: GaussianProcess, rows: RegressionRows) -> Metrics:
    metrics = {
        "n_train": model.n_train,
        "lml_lower": model.lml_lower,
        "lml_upper": model.lml_upper,
        "noise": model.noise,
        "iterations": model.n_iter,
        "converged": float(model.stop_reason == Stop.CONVERGED),
        "cg_steps": sum(entry["cg_steps"] for entry in model.history),
        "fit_seconds": model.history[-1]["seconds"],
    }
    known = {"lml_exact": model.lml_exact, "lml_estimate": model.lml_estimate}
    metrics |= {name: value for name, value in known.items() if not math.isnan(value)}
    if rows.test:
        scores = model.evaluate(*rows.test)
        metrics |= {"n_test": len(rows.test[1]), "rmse": scores["rmse"], "nlpd": scores["nlpd"]}
    return metrics


def _checkpoints(history: list[dict[str, Any]]) -> Metrics:
    """Return NAME_at_4, NAME_at_8, ...: the course of the fit, as columns that reports can read."""
    metrics: Metrics = {}
    totals = accumulate(entry["cg_steps"] for entry in history[:-1])
    for iteration, (entry, steps) in enumerate(zip(history, totals, strict=False), 1):
        if is_checkpoint(iteration):
            values = {name: entry[name] for name in ("seconds", *_SCORES) if name in entry}
            metrics |= {f"{name}_at_{iteration}": v for name, v in (values | {"cg_steps": steps}).items()}
    return metrics


def _sketch(model: GaussianProcess, rows: RegressionRows) -> Curves:
    """Return the fit to one-input data and a sample of its rows, as curves that any store can hold."""
    x, y = rows.train
    if x.shape[1] != 1:
        return {}
    margin = np.ptp(x) / 10
    grid = np.linspace(x.min() - margin, x.max() + margin, _SKETCHED)
    mean, std = model.predict(grid[:, None])
    series = {"x": grid, "mean": mean, "std": std, "train_x": x[:, 0], "train_y": y}
    if rows.test:
        series |= {"test_x": rows.test[0][:, 0], "test_y": rows.test[1]}
    return {f"sketch/{name}": list(enumerate(values[:_SKETCHED].tolist())) for name, values in series.items()}


def _output(model: GaussianProcess, metrics: Metrics, rows: RegressionRows) -> Output:
    curves = _sketch(model, rows)
    for iteration, entry in enumerate(model.history, 1):
        # The objective is named for its stage, so that an estimate is never charted as a bound.
        values = {name: entry[name] for name in ("seconds", "cg_steps", *_SCORES) if name in entry}
        for name, value in (values | {entry["stage"]: entry["objective"]}).items():
            curves.setdefault(name, []).append((iteration, value))
    notes = hyperparameters_of(model)
    notes |= {"stop_reason": model.stop_reason, "preprocessing": rows.preprocessing.to_json()}
    return Output(_metrics(model, rows) | metrics, curves, choices_of(model), notes)
