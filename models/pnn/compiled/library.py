"""step.c, and its structures as ctypes sees them."""

import ctypes
from ctypes import c_double, c_int64, c_void_p
from pathlib import Path

from boundlab.models.compiler import compiled


class Sparse(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("starts", "places", "values")),
        *((name, c_int64) for name in ("height", "depth")),
    )


class Shared(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("layers", "size", "rows")),
        *((name, c_void_p) for name in ("widths", "x", "y", "other")),
        ("share", c_double),
        ("background", c_void_p),
        *((name, Sparse) for name in ("by_row", "by_input")),
        *((name, c_void_p) for name in ("noise", "weights", "gradient")),
        *((name, c_void_p) for name in ("signals", "errors", "turned", "masks")),
    )


class RunStruct(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("mean", "rho", "mean_velocity", "rho_velocity")),
        *((name, c_void_p) for name in ("anchor_mean", "anchor_precision")),
        *((name, c_double) for name in ("lr", "momentum", "kl", "loss")),
    )


def library() -> ctypes.CDLL | None:
    """Return the compiled step, or None if it cannot be built here."""
    if (built := compiled(Path(__file__).with_name("step.c"))) is None:
        return None
    shared, run = ctypes.POINTER(Shared), ctypes.POINTER(RunStruct)
    built.compress.argtypes = [shared]
    built.forward.argtypes = [shared, run, c_double]
    built.backward.argtypes = [shared, run, c_double, c_double]
    built.point_step.argtypes = [shared, run]
    return built
