"""A fitted GP as JSON and arrays, from which it predicts, and its bracket is redone, with no training."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from boundlab.models.bundle import Bundle
from boundlab.models.gp.inducing import Features
from boundlab.models.gp.kernels import from_json, to_json
from boundlab.models.gp.posterior import ConditionedVariance, Posterior, SparseVariance
from boundlab.models.gp.regressor import GPRegressor
from boundlab.models.tabular.preprocessing import Preprocessing

Arrays = dict[str, NDArray[Any]]

_CHOICES = ("points", "neighbours", "v")
_AGREEMENT = 1e-4  # of an array's largest entry; another processor rounds an ill-conditioned solve otherwise


def hyperparameters_of(model: GPRegressor) -> dict[str, Any]:
    """Return what a model has learnt. For a kernel that JSON cannot hold, `no_kernel` says why."""
    learnt, kernel = {"noise": model.noise_, "mean": model.mean_}, model.kernel_
    if model._posterior.prior.is_matern32 and kernel.base_kernel.lengthscale.numel() == model.n_features_in_:
        scales = kernel.base_kernel.lengthscale.ravel().tolist()
        return {"lengthscales": scales, "outputscale": kernel.outputscale.item(), **learnt}
    try:
        return {"kernel": to_json(kernel), **learnt}
    except ValueError as error:
        return {"no_kernel": str(error), **learnt}


def choices_of(model: GPRegressor) -> Arrays:
    """Return the inducing points, neighbours and solution behind the bracket. Any give a true one."""
    return {name: array for name, array in _arrays(model).items() if name in _CHOICES}


def frozen(model: GPRegressor, learnt: Mapping[str, Any]) -> GPRegressor:
    """Set the model to keep these hyperparameters."""
    if (spec := learnt.get("kernel")) is None:
        matern = {"type": "Matern", "nu": 1.5, "ard_num_dims": len(learnt["lengthscales"])}
        spec = {
            "type": "Scale",
            "outputscale": learnt["outputscale"],
            "parts": [matern | {"lengthscale": [learnt["lengthscales"]]}],
        }
    kernel = from_json(spec)
    return model.set_params(kernel=kernel, noise=learnt["noise"], mean=learnt["mean"], max_iter=0)


def refit(model: GPRegressor, x: NDArray[Any], y: NDArray[Any], choices: Arrays) -> GPRegressor:
    """Bracket the LML of a frozen model with these choices, or with new ones if there are none."""
    if choices:
        model.set_params(max_cg_steps=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model._fit(x, y, witness={name: torch.tensor(array) for name, array in choices.items()})


@dataclass(frozen=True)
class SavedGP:
    """A model with a standard kernel and a whole-number seed.

    Attributes:
        settings: Its method, seed and hyperparameters, as JSON.
        x, y: Its training rows, which every prediction needs.
        arrays: The choices behind its bracket, and what they give for predicting.
    """

    settings: dict[str, Any]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    arrays: Arrays

    def __post_init__(self) -> None:
        if not all(np.isfinite(array).all() for array in (self.x, self.y, *self.arrays.values())):
            raise ValueError("the model holds NaN or infinity")
        if self.settings["method"] != "exact" and not self.arrays:
            raise ValueError("the model has no weights")

    @classmethod
    def of(cls, model: GPRegressor, x: NDArray[np.float64], y: NDArray[np.float64]) -> Self:
        """Save a model that was fitted to these rows."""
        settings = {"method": model.method_, "seed": model.random_state, "n_neighbours": model.n_neighbours}
        return cls(settings | hyperparameters_of(model) | {"derived_allowance": True}, x, y, _arrays(model))

    @classmethod
    def in_bundle(cls, bundle: Bundle) -> tuple[Preprocessing, Self]:
        """Return a bundle's model, after the preprocessing of its rows."""
        rows, preprocessing = (
            bundle["rows.safetensors"],
            Preprocessing.from_json(bundle["preprocessing.json"]),
        )
        if rows["x"].shape[1] != preprocessing.width:
            raise ValueError("the preprocessing does not fit the training rows")
        return preprocessing, cls(bundle["model.json"], rows["x"], rows["y"], bundle["weights.safetensors"])

    def predictor(self) -> GPRegressor:
        """Return the model, fit only to predict. The exact GP, whose factor is n x n, computes that again."""
        if self.settings["method"] == "exact":
            return self.redone()
        model, saved = self._model(), {name: torch.tensor(array) for name, array in self.arrays.items()}
        problem = model._problem(self.x, self.y, check_random_state(model.random_state))
        prior, variance = problem.prior, None
        with torch.no_grad():
            features = Features(prior, saved["points"])
            if "basis" in saved:
                basis, product, neighbours = (
                    saved["basis"],
                    saved["product"],
                    problem.settings.test_neighbours,
                )
                variance = ConditionedVariance(prior, problem.x, basis, product, neighbours, problem.budget)
        model._posterior = Posterior(
            prior,
            problem.x,
            problem.budget,
            None if model.method in ("sgpr", "osgpr") else saved["v"],
            (features, saved["weights"]),
            variance or SparseVariance(features, saved["factor"]),
        )
        return model

    def redone(self, method: str | None = None) -> GPRegressor:
        """Compute the bracket and the predictor afresh, from the saved choices or by another method."""
        if method:
            return refit(self._model().set_params(method=method), self.x, self.y, {})
        return refit(self._model(), self.x, self.y, self.arrays)

    def differences(self, redone: GPRegressor) -> list[str]:
        """Name the arrays that are not what `redone` gives."""
        fresh = _arrays(redone)

        def agrees(saved: NDArray[Any], found: NDArray[Any]) -> bool:
            gap = _AGREEMENT * max(np.abs(found).max(initial=0), 1e-2)
            return saved.shape == found.shape and np.allclose(saved, found, rtol=0, atol=gap)

        shared = fresh.keys() & self.arrays.keys()
        alike = {name for name in shared if agrees(self.arrays[name], fresh[name])}
        return sorted({*fresh, *self.arrays} - alike)

    def _model(self) -> GPRegressor:
        saved = self.settings
        model = GPRegressor(
            saved["method"], n_neighbours=saved["n_neighbours"], random_state=int(saved["seed"])
        )
        return frozen(model, saved)


def _arrays(model: GPRegressor) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in model._witness.items()}
