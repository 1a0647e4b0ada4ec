"""Kernels by name, and GPyTorch's standard kernels as JSON, so that a bundle holds one without its code."""

from collections.abc import Mapping
from typing import Any

import torch
from gpytorch import kernels
from gpytorch.constraints import Positive
from gpytorch.kernels import Kernel

# Each kernel's positive parameters, and its other arguments.
_STANDARD = {
    "Scale": (("outputscale",), ()),
    "Additive": ((), ()),
    "Product": ((), ()),
    "Matern": (("lengthscale",), ("nu", "ard_num_dims")),
    "RBF": (("lengthscale",), ("ard_num_dims",)),
    "RQ": (("lengthscale", "alpha"), ("ard_num_dims",)),
    "Periodic": (("lengthscale", "period_length"), ("ard_num_dims",)),
    "Cosine": (("period_length",), ()),
    "Linear": (("variance",), ("ard_num_dims",)),
    "Polynomial": (("offset",), ("power",)),
    "Constant": (("constant",), ()),
}


def named_kernel(name: str, columns: int) -> Kernel:
    """Return a scaled kernel of `KERNELS`, with a length-scale per column and every hyperparameter at 1."""
    smoothness = {"type": "RBF"} if name == "rbf" else {"type": "Matern", "nu": int(name[-2]) / 2}
    return from_json({"type": "Scale", "parts": [smoothness | {"ard_num_dims": columns}]})


def to_json(kernel: Kernel) -> dict[str, Any]:
    """Describe a kernel. One of the user's own class raises ValueError."""
    name = type(kernel).__name__.removesuffix("Kernel")
    if name not in _STANDARD or type(kernel) is not getattr(kernels, f"{name}Kernel"):
        raise ValueError(f"{type(kernel).__name__} is not one of the kernels {', '.join(_STANDARD)}")
    learnt, fixed = _STANDARD[name]
    parts = [kernel.base_kernel] if name == "Scale" else getattr(kernel, "kernels", [])
    return {
        "type": name,
        **{key: getattr(kernel, key) for key in fixed},
        **{key: getattr(kernel, key).tolist() for key in learnt},
        "active_dims": None if kernel.active_dims is None else kernel.active_dims.tolist(),
        "parts": [to_json(part) for part in parts],
    }


def from_json(spec: Mapping[str, Any]) -> Kernel:
    """Undo `to_json`. It optimises logarithms: under softplus, L-BFGS crawls to a long scale."""
    (learnt, fixed), parts = _STANDARD[spec["type"]], [from_json(part) for part in spec.get("parts", [])]
    options = {key: spec[key] for key in (*fixed, "active_dims") if spec.get(key) is not None}
    if parts:
        options.pop("active_dims", None)  # a scale takes its kernel's
    options |= {f"{key}_constraint": Positive(transform=torch.exp, inv_transform=torch.log) for key in learnt}
    kernel = getattr(kernels, f"{spec['type']}Kernel")(
        *parts, **({} if parts and not learnt else options)
    ).double()
    for key in (key for key in learnt if key in spec):
        value = torch.tensor(spec[key], dtype=torch.float64)
        if not (value.isfinite() & (value > 0)).all():
            raise ValueError("the kernel's scales must be positive numbers")
        setattr(kernel, key, value)
    return kernel
