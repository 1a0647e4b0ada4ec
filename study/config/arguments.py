"""The arguments that a study gives the user's code: `objective: {use: mine.py:tempered, beta: [0.1, 1]}`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any

from pydantic import ValidationError

from boundlab.models.errors import InputError, unknown
from boundlab.models.sampler import Range
from study.code.reference import Code
from study.config.grids import MOST_RUNS, every_point, listed, size
from study.families.settings import explain

_WORDS = {"true": True, "false": False, "null": None}


def takes(code: Code, name: str) -> bool:
    """Say whether the code can be given an argument of that name."""
    parameters = code.parameters()
    return name in parameters or any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())


def calls(code: Code, arguments: Mapping[str, Any], source: str) -> list[Code]:
    """Return the code with each combination of its arguments. Their ranges are drawn later."""
    grid = {}
    for name, values in arguments.items():
        if not (str(name).isidentifier() and takes(code, name)):
            raise InputError(f"{source}: for {code}, {unknown('argument', name, code.parameters())}")
        if not listed(values):
            raise InputError(f"{source}: {name} has no values. List at least one.")
        default = getattr(code.parameters().get(name), "default", None)
        grid[name] = [_argument(name, value, default, source) for value in listed(values)]
    if size(grid) > MOST_RUNS:
        raise InputError(f"{source}: {code} has over {MOST_RUNS:,} combinations of arguments. List fewer.")
    return [code.given(point) if point else code for _, point in every_point([grid])]


def range_of(key: str, value: Mapping[str, Any], source: str, *, whole: bool) -> Range:
    """Read a range."""
    try:
        return Range.model_validate({**value, "whole": whole})
    except ValidationError as error:
        raise InputError(f"{source}: in {key}, {explain(error, ['low', 'high', 'log'])}") from None


def _argument(name: str, value: Any, default: Any, source: str) -> Any:
    if isinstance(value, dict):
        low, high = value.get("low"), value.get("high")
        counts = isinstance(low, int) and isinstance(high, int) and high - low > 1
        return range_of(name, value, source, whole=counts and not isinstance(default, float))
    if isinstance(value, str) and not isinstance(default, str):  # from --set, or YAML's 1e-3
        with suppress(ValueError):
            value = _WORDS[value] if value in _WORDS else int(value) if value.isdigit() else float(value)
    if isinstance(value, float) and math.isfinite(value):  # 1.0 and 1 are one run
        value = int(value) if value.is_integer() else value
    elif not isinstance(value, str | int | None):
        raise InputError(f"{source}: {name} = {value!r} is not allowed. Give finite numbers or words.")
    return float(value) if isinstance(default, float) and isinstance(value, int) else value
