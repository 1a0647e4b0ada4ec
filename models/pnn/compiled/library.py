"""Building step.c for this machine's CPU, and its structures as ctypes sees them."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from ctypes import c_double, c_int64, c_void_p
from functools import cache
from pathlib import Path

_SOURCE = Path(__file__).with_name("step.c")
_FLAGS = ("-O2", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-shared", "-fPIC")
_MOST_SECONDS = 60


class Sparse(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("starts", "places", "values")),
        *((name, c_int64) for name in ("height", "depth")),
    )


class Shared(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("layers", "size", "rows")),
        *((name, c_void_p) for name in ("widths", "x", "y", "background")),
        *((name, Sparse) for name in ("by_row", "by_input")),
        *((name, c_void_p) for name in ("noise", "weights", "gradient")),
        *((name, c_void_p) for name in ("signals", "errors", "turned")),
    )


class RunStruct(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("mean", "rho", "mean_velocity", "rho_velocity")),
        *((name, c_void_p) for name in ("anchor_mean", "anchor_precision")),
        *((name, c_double) for name in ("lr", "momentum", "kl", "loss")),
    )


def library() -> ctypes.CDLL | None:
    """Return the compiled step, or None if the compiler in `CC`, or else `cc`, cannot make it here."""
    return _built(os.environ.get("CC") or "cc")


@cache
def _built(compiler: str) -> ctypes.CDLL | None:
    # It takes under a second, so each process builds its own: a stored one could be stale or for another CPU.
    try:
        with tempfile.TemporaryDirectory(prefix="boundlab") as folder:
            output = str(Path(folder, "step.so"))
            command = [*shlex.split(compiler), *_FLAGS, str(_SOURCE), "-o", output, "-lm"]
            subprocess.run(command, check=True, capture_output=True, timeout=_MOST_SECONDS)
            built = ctypes.CDLL(output)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    shared, run = ctypes.POINTER(Shared), ctypes.POINTER(RunStruct)
    built.compress.argtypes = [shared]
    built.forward.argtypes = [shared, run, c_double]
    built.backward.argtypes = [shared, run, c_double, c_double]
    return built
