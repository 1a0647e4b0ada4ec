"""A fitted GP as JSON and arrays, from which it predicts, and its bracket is redone, with no training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from boundlab.models.bundle import Arrays, Bundle
from boundlab.models.gp.inducing import Features
from boundlab.models.gp.kernels import from_json, to_json
from boundlab.models.gp.posterior import ConditionedVariance, Posterior, SparseVariance
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.rows import Floats, Rows
from boundlab.models.gp.settings import FitSettings, neighbours_at_test
from boundlab.models.tabular.preprocessing import Preprocessing

_CHOICES = ("points", "neighbours", "v")
_AGREEMENT = 1e-4  # of an array's largest entry; another processor rounds an ill-conditioned solve otherwise


def hyperparameters_of(model: GaussianProcess) -> dict[str, Any]:
    """Return what a model has learnt. For a kernel that JSON cannot hold, `no_kernel` says why."""
    learnt, kernel = {"noise": model.noise, "mean": model.mean}, model.kernel
    if model.problem.prior.is_matern32 and kernel.base_kernel.lengthscale.numel() == model.x.shape[1]:
        scales = kernel.base_kernel.lengthscale.ravel().tolist()
        return {"lengthscales": scales, "outputscale": kernel.outputscale.item(), **learnt}
    try:
        return {"kernel": to_json(kernel), **learnt}
    except ValueError as error:
        return {"no_kernel": str(error), **learnt}


def choices_of(model: GaussianProcess) -> Arrays:
    """Return the inducing points, neighbours and solution behind the bracket. Any give a true one."""
    return {name: array for name, array in _arrays(model).items() if name in _CHOICES}


def frozen(settings: FitSettings, learnt: Mapping[str, Any]) -> FitSettings:
    """Return settings that keep these hyperparameters."""
    if (spec := learnt.get("kernel")) is None:
        scales = learnt["lengthscales"]
        matern = {"type": "Matern", "nu": 1.5, "ard_num_dims": len(scales), "lengthscale": [scales]}
        spec = {"type": "Scale", "outputscale": learnt["outputscale"], "parts": [matern]}
    return replace(settings, kernel=from_json(spec), noise=learnt["noise"], mean=learnt["mean"], max_iter=0)


def refit(settings: FitSettings, rows: Rows, choices: Arrays) -> GaussianProcess:
    """Bracket the LML under frozen settings with these choices, or with new ones if there are none."""
    model = GaussianProcess(*rows, replace(settings, max_cg_steps=0) if choices else settings)
    return model.fit(witness={name: torch.tensor(array) for name, array in choices.items()})


@dataclass(frozen=True)
class SavedGP:
    """A model with a standard kernel.

    Attributes:
        settings: Its method, seed and hyperparameters, as JSON.
        x, y: Its training rows, which every prediction needs.
        arrays: The choices behind its bracket, and what they give for predicting.
    """

    settings: dict[str, Any]
    x: Floats
    y: Floats
    arrays: Arrays

    def __post_init__(self) -> None:
        if not all(np.isfinite(array).all() for array in (self.x, self.y, *self.arrays.values())):
            raise ValueError("the model holds NaN or infinity")
        if self.settings["method"] != "exact" and not self.arrays:
            raise ValueError("the model has no weights")
        if reason := self.settings.get("no_kernel"):
            raise ValueError(f"the kernel cannot be stored without its code: {reason}.")

    @classmethod
    def of(cls, model: GaussianProcess) -> Self:
        """Save a fitted model."""
        given = model.problem.settings
        settings = {
            "method": model.method,
            "seed": given.random_state,
            "n_neighbours": int(given.n_neighbours),
        }
        settings |= {"tight_delta": given.tight_delta, "derived_allowance": True}
        settings |= {"categories": model.categories} if model.categories else {}
        return cls(settings | hyperparameters_of(model), model.x, model.y, _arrays(model))

    @classmethod
    def in_bundle(cls, bundle: Bundle) -> tuple[Preprocessing, Self]:
        """Return a bundle's model, after the preprocessing of its rows."""
        rows = bundle["rows.safetensors"]
        preprocessing = Preprocessing.from_json(bundle["preprocessing.json"])
        if rows["x"].shape[1] != preprocessing.width:
            raise ValueError("the preprocessing does not fit the training rows")
        return preprocessing, cls(bundle["model.json"], rows["x"], rows["y"], bundle["weights.safetensors"])

    @torch.no_grad()
    def predictor(self) -> GaussianProcess:
        """Return the model, fit only to predict. The exact GP, whose factor is n x n, computes that again."""
        if self.settings["method"] == "exact":
            return self.redone()
        model = GaussianProcess(self.x, self.y, self._frozen())
        saved = {name: torch.tensor(array) for name, array in self.arrays.items()}
        prior, x, budget = model.problem.prior, model.problem.x, model.problem.budget
        features, neighbours = Features(prior, saved["points"]), neighbours_at_test(model.problem.settings)
        variance = (
            ConditionedVariance(prior, x, saved["basis"], saved["product"], neighbours, budget)
            if "basis" in saved
            else SparseVariance(features, saved["factor"])
        )
        v = None if model.method in ("sgpr", "osgpr") else saved["v"]
        model.posterior = Posterior(prior, x, budget, v, (features, saved["weights"]), variance)
        model.witness, model.categories = saved, self.settings.get("categories", ())
        return model

    def redone(self) -> GaussianProcess:
        """Compute the bracket and the predictor afresh, from the saved choices."""
        model = refit(self._frozen(), (self.x, self.y), self.arrays)
        model.categories = self.settings.get("categories", ())
        return model

    def differences(self, redone: GaussianProcess) -> list[str]:
        """Name the arrays that are not what `redone` gives."""
        fresh = _arrays(redone)

        def agrees(saved: Floats, found: Floats) -> bool:
            gap = _AGREEMENT * max(np.abs(found).max(initial=0), 1e-2)
            return saved.shape == found.shape and np.allclose(saved, found, rtol=0, atol=gap)

        shared = fresh.keys() & self.arrays.keys()
        alike = {name for name in shared if agrees(self.arrays[name], fresh[name])}
        return sorted({*fresh, *self.arrays} - alike)

    def _frozen(self) -> FitSettings:
        saved = self.settings
        settings = FitSettings(
            saved["method"],
            n_neighbours=saved["n_neighbours"],
            random_state=int(saved["seed"]),
            tight_delta=saved.get("tight_delta", FitSettings.tight_delta),
        )
        return frozen(settings, saved)


def bundle_of(
    model: GaussianProcess,
    preprocessing: Preprocessing,
    summary: dict[str, Any],
    data: dict[str, Any],
) -> Bundle:
    """Gather all that `predict` and `verify` need."""
    saved = SavedGP.of(model)
    files = {
        "fit.json": summary,
        "data.json": data,
        "preprocessing.json": preprocessing.to_json(),
        "model.json": saved.settings,
        "rows.safetensors": {"x": saved.x, "y": saved.y},
        "weights.safetensors": saved.arrays,
    }
    return Bundle("regression", files)


def _arrays(model: GaussianProcess) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in model.witness.items()}
