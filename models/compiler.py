"""Building a C file for this machine's CPU."""

import ctypes
import logging
import os
import platform
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

_log = logging.getLogger(__name__)

_NATIVE = "-mcpu=native" if platform.machine() in ("arm64", "aarch64") else "-march=native"
_FLAGS = ("-O2", "-ffp-contract=fast", "-fno-math-errno", "-shared", "-fPIC")
_MOST_SECONDS = 60


def compiled(source: Path, *flags: str) -> ctypes.CDLL | None:
    """Return the library. If the compiler in `CC`, or else `cc`, fails, show why once and return None."""
    return _built(os.environ.get("CC") or "cc", source, flags)


@cache
def _built(compiler: str, source: Path, flags: tuple[str, ...]) -> ctypes.CDLL | None:
    # It takes under a second, so each process builds its own: a stored one could be stale or for another CPU.
    try:
        with tempfile.TemporaryDirectory(prefix="boundlab") as folder:
            output = str(Path(folder, f"{source.stem}.so"))
            command = [*shlex.split(compiler), _NATIVE, *_FLAGS, *flags, str(source), "-o", output, "-lm"]
            subprocess.run(command, check=True, capture_output=True, timeout=_MOST_SECONDS)
            return ctypes.CDLL(output)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        reason = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip() or error
        _log.warning(f"{compiler} could not build {source.name}, so a slower path is taken:\n{reason}")
        return None
