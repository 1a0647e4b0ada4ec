"""The one stage of a GP run, as workers compute it. The jobs of one call share their shape."""

import math
import time
import warnings
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from gpytorch.kernels import Kernel
from sklearn.exceptions import ConvergenceWarning

from boundlab import GPRegressor
from boundlab.models.gp.checks import check_covariance
from boundlab.models.gp.diagnostics import logdet_slacks
from boundlab.models.gp.methods import LARGEST_EXACT_LML, UNPROVED
from boundlab.models.gp.optimise import Stop
from boundlab.models.gp.persistence import choices_of, hyperparameters_of
from boundlab.models.gp.prior import Prior
from boundlab.models.gp.progress import is_checkpoint
from boundlab.models.gp.scaling import Scaling
from boundlab.models.pnn.randomness import seeded
from study.bundles.regression.rows import RegressionCut, RegressionRows
from study.code.reference import Code
from study.data.dataset import Dataset
from study.families import Job, Output
from study.families.gp.settings import GPSettings
from study.families.stages import Curves, Metrics

_SCORES = ("lml_lower", "rmse", "nlpd")
_SKETCHED = 100  # points; the record thins longer curves


def fit(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Fit and test each job's model."""
    runs: list[GPSettings] = [job.settings for job in jobs]
    rows = RegressionRows.cut(dataset, cut_of(dataset, runs[0]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The `converged` metric says it instead.
        warnings.filterwarnings("ignore", UNPROVED)  # and the run's warnings say this
        if runs[0].hyperparameters == "own":
            return [_learn(run, rows, device) for run in runs]
        exact = GPRegressor(
            "exact",
            kernel=kernel_of(runs[0], rows),
            max_iter=runs[0].max_iter,
            tol=runs[0].tol,
            start="unit",
            device=device,
        )
        exact.set_params(random_state=runs[0].seed).fit(*rows.train)
        return [_evaluate(run, rows, device, exact) for run in runs]


def cut_of(dataset: Dataset, run: GPSettings) -> RegressionCut:
    """Return which rows a run trains and tests on."""
    return RegressionCut(dataset.description.rows, run.seed, *run.sizes(dataset.description.rows))


def _learn(run: GPSettings, rows: RegressionRows, device: str) -> Output:
    started = time.process_time()
    model = model_of(run, device).set_params(kernel=kernel_of(run, rows))
    model.fit(*rows.train, eval_set=rows.test if run.test_progress else None)
    cpu_seconds = time.process_time() - started
    metrics = _metrics(model, rows) | _checkpoints(model.history_) | {"cpu_seconds": cpu_seconds}
    if run.method != "exact" and len(rows.train[1]) <= LARGEST_EXACT_LML:
        exact = _frozen(GPRegressor("exact", device=device), model).fit(*rows.train)
        if math.isclose(exact.noise_, model.noise_):  # A recovery would have made it another model's LML.
            metrics["lml_exact"] = exact.lml_exact_
    return _output(model, metrics, rows)


def _evaluate(run: GPSettings, rows: RegressionRows, device: str, exact: GPRegressor) -> Output:
    """Bracket the LML at the exact GP's hyperparameters, with no training."""
    model = _frozen(model_of(run, device), exact).fit(*rows.train)
    if not math.isclose(exact.noise_, model.noise_):
        return Output(failure="a Cholesky factorisation failed at the exact GP's hyperparameters")
    metrics = _metrics(model, rows) | {"lml_exact": exact.lml_exact_, "converged": _converged(exact)}
    if run.method == "neighbour":
        slacks = logdet_slacks(model, *rows.train)
        metrics |= {f"slack_{name.replace('-', '_')}": slack for name, slack in slacks.items()}
    return _output(model, metrics, rows)


def kernel_of(run: GPSettings, rows: RegressionRows) -> Any:
    """Return the kernel's name, or what the user's function makes."""
    if not isinstance(run.kernel, Code):
        return run.kernel
    with seeded(run.seed, "kernel", torch.device("cpu")):
        return run.kernel.load()(rows.train[0].shape[1])


@lru_cache(maxsize=64)
def check_kernel(dataset: Dataset, run: GPSettings, key: str) -> None:
    """Refuse a function that gives no kernel for this table's rows."""
    rows, code = RegressionRows.cut(dataset, cut_of(dataset, run)), run.code["kernel"]
    code.load()
    with code.blamed(
        f"gives no kernel for the {rows.train[0].shape[1]} inputs of {dataset.description.name}"
    ):
        if not isinstance(kernel := kernel_of(run, rows), Kernel):
            raise TypeError(f"it gave a {type(kernel).__name__}, not a gpytorch.kernels.Kernel")
        check_covariance(Prior(kernel, 1, 0), torch.tensor(Scaling(rows.train[0]).standardise(rows.train[0])))


def model_of(run: GPSettings, device: str) -> GPRegressor:
    """Return the run's model, not yet fitted."""
    shared = GPSettings.model_fields.keys() & GPRegressor().get_params().keys() - {"kernel"}
    return GPRegressor(**run.model_dump(include=shared), device=device, random_state=run.seed, start="unit")


def _frozen(model: GPRegressor, source: GPRegressor) -> GPRegressor:
    return model.set_params(kernel=source.kernel_, noise=source.noise_, mean=source.mean_, max_iter=0)


def _converged(model: GPRegressor) -> float:
    return float(model.stop_reason_ == Stop.CONVERGED)


def _metrics(model: GPRegressor, rows: RegressionRows) -> Metrics:
    metrics = {
        "n_train": len(rows.train[1]),
        "lml_lower": model.lml_lower_,
        "lml_upper": model.lml_upper_,
        "noise": model.noise_,
        "iterations": model.n_iter_,
        "converged": _converged(model),
        "cg_steps": sum(entry["cg_steps"] for entry in model.history_),
        "fit_seconds": model.history_[-1]["seconds"],
    }
    known = {"lml_exact": model.lml_exact_, "lml_estimate": model.lml_estimate_}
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


def _sketch(model: GPRegressor, rows: RegressionRows) -> Curves:
    """Return the fit to one-input data and a sample of its rows, as curves that any store can hold."""
    x, y = rows.train
    if x.shape[1] != 1:
        return {}
    margin = np.ptp(x) / 10
    grid = np.linspace(x.min() - margin, x.max() + margin, _SKETCHED)
    mean, std = model.predict(grid[:, None], return_std=True)
    series = {"x": grid, "mean": mean, "std": std, "train_x": x[:, 0], "train_y": y}
    if rows.test:
        series |= {"test_x": rows.test[0][:, 0], "test_y": rows.test[1]}
    return {f"sketch/{name}": list(enumerate(values[:_SKETCHED].tolist())) for name, values in series.items()}


def _output(model: GPRegressor, metrics: Metrics, rows: RegressionRows) -> Output:
    curves = _sketch(model, rows)
    for iteration, entry in enumerate(model.history_, 1):
        # The objective is named for its stage, so that an estimate is never charted as a bound.
        values = {name: entry[name] for name in ("seconds", "cg_steps", *_SCORES) if name in entry}
        for name, value in (values | {entry["stage"]: entry["objective"]}).items():
            curves.setdefault(name, []).append((iteration, value))
    notes = hyperparameters_of(model)
    notes |= {"stop_reason": model.stop_reason_, "preprocessing": rows.preprocessing.to_json()}
    return Output(metrics, curves, choices_of(model), notes)


def check_code(dataset: Dataset, settings: GPSettings) -> list[str]:
    """Try the user's kernel."""
    shared = settings.model_dump(include={"seed", "test_fraction", "max_rows"})
    check_kernel(dataset, type(settings)(**shared, kernel=settings.kernel), settings.code["kernel"].key)
    return []
