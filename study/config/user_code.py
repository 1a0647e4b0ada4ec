"""--model FILE.py:FUNCTION. This is the one place that runs a user's code, and only because they named it."""

import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from study.errors import InputError, unknown

_NAME = "boundlab_own_model"


def find_function(text: str) -> tuple[Path, str]:
    """Split the option into a file that exists and a name."""
    file, _, name = text.rpartition(":")
    if not (file.endswith(".py") and name.isidentifier()):
        raise InputError(
            f"--model {text!r} is incomplete. Write FILE.py:FUNCTION, as in --model net.py:build."
        )
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for long names)
        raise InputError(f"--model: there is no file {file}. Check the path.")
    return Path(file).absolute(), name


def load_function(path: Path, name: str) -> Callable[..., Any]:
    """Run the file, which may import its neighbours, and return the function."""
    spec = importlib.util.spec_from_file_location(_NAME, path)
    assert spec and spec.loader
    before = set(sys.modules)
    module = sys.modules[_NAME] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"--model: {path.name} raised {type(error).__name__}: {error}. Correct it."
        ) from None
    finally:
        # Classes that cannot be found by name are pickled whole, so workers need none of these files.
        for loaded in set(sys.modules) - before:
            home = Path(getattr(sys.modules[loaded], "__file__", None) or "/")
            top = path.parent / loaded.partition(".")[0]
            if loaded == _NAME or home == top.with_suffix(".py") or home.is_relative_to(top):
                del sys.modules[loaded]
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise InputError(f"--model: in {path.name}, {unknown('function', name, functions)}")
    return functions[name]
