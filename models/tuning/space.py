"""The settings to try, as scikit-learn's searches, SciPy, Optuna or a study file would write them."""

import difflib
import inspect
import random
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError
from sklearn.base import clone

from boundlab.models.errors import InputError, unknown
from boundlab.models.sampler import Point, Range, Space

_PART = "part of the space"
_SHARES = Range(low=1e-4, high=1 - 1e-4)  # of a distribution, whose ends may be infinite


class _Axis(NamedTuple):
    """What the sampler chooses among, the value that a choice stands for, and what makes it itself."""

    among: Range | tuple[int, ...]
    value: Callable[[Any], Any]
    content: Any


class Settings:
    """One space or a list of them, checked against an estimator. The sampler sees only plain numbers."""

    def __init__(self, estimator: Any, spaces: Any) -> None:
        parts = [spaces] if isinstance(spaces, Mapping) else spaces
        if not (isinstance(parts, Sequence) and parts and all(isinstance(part, Mapping) for part in parts)):
            raise InputError("the space must map each parameter to its values, or be a list of such maps.")
        own = estimator.get_params()
        for part in parts:
            for name in part:
                _check_name(estimator, str(name), part)
        self._parts = [{name: _axis(name, part[name], own.get(name)) for name in part} for part in parts]
        self._defaults = {name: own[name] for part in parts for name in part if name in own}
        self.content = [{name: axis.content for name, axis in part.items()} for part in self._parts]

    @property
    def space(self) -> Space:
        """What the sampler proposes points of."""
        among = ({name: axis.among for name, axis in part.items()} for part in self._parts)
        return {_PART: {str(place): part for place, part in enumerate(among)}}

    def at(self, point: Point | None) -> dict[str, Any]:
        """Return the parameters at a point or, with None, the estimator's own."""
        if point is None:
            return dict(self._defaults)
        return {name: axis.value(point[name]) for name, axis in self._parts[int(point[_PART])].items()}

    def random(self, source: random.Random) -> Point:
        """Return any point."""
        place = source.randrange(len(self._parts))
        return {_PART: str(place)} | {
            name: among.at(source.random()) if isinstance(among, Range) else source.choice(among)
            for name, (among, *_) in self._parts[place].items()
        }


def plain(value: Any) -> Any:
    """Return a parameter as JSON can hold it, and alike in every process."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return re.sub(r" at 0x\w+", "", " ".join(repr(value).split()))


def plain_each(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return parameters as `plain` does one."""
    return {name: plain(value) for name, value in params.items()}


def _axis(name: str, given: Any, default: Any) -> _Axis:
    try:
        if isinstance(given, Mapping):
            whole = not isinstance(default, float) and all(
                type(given.get(end)) is int for end in ("low", "high")
            )
            given = Range.model_validate({"whole": whole, **given})
        if type(given).__module__.startswith("optuna."):
            given = _from_optuna(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"the range of {name!r} is wrong: {' '.join([*map(str, first['loc']), first['msg'].lower()])}. "
            "Write it as {low: 0.01, high: 1, log: true}."
        ) from None
    if isinstance(given, Range):
        return _Axis(given, int if given.whole else float, repr(given))
    if hasattr(given, "ppf"):
        return _Axis(_SHARES, partial(_quantile, given), given.ppf([0.1, 0.5, 0.9]).tolist())
    if hasattr(given, "rvs"):
        raise InputError(f"the distribution of {name!r} needs a ppf, as SciPy's have. Or list its values.")
    values = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    if not values:
        raise InputError(f"{name!r} has no values to try. List some, or leave it out.")
    return _Axis(tuple(range(len(values))), values.__getitem__, [plain(value) for value in values])


def _from_optuna(given: Any) -> Any:
    if hasattr(given, "choices"):
        return given.choices
    if given.single():
        return [given.low]
    whole = isinstance(given.step, int)
    if given.step is None or (whole and given.step == 1):
        return Range(low=given.low, high=given.high, log=given.log, whole=whole)
    return [given.low + step * given.step for step in range(1 + round((given.high - given.low) / given.step))]


def _quantile(distribution: Any, share: float) -> float:
    value = distribution.ppf(share)
    return int(value) if hasattr(distribution, "pmf") and value % 1 == 0 else float(f"{value:.6g}")


def _check_name(estimator: Any, name: str, part: Mapping[str, Any]) -> None:
    """A step may be replaced by the same space. LightGBM and XGBoost take names that they do not list."""
    known, owner = estimator.get_params(), name.rpartition("__")[0]
    for step, values in part.items():
        if name.startswith(f"{step}__") and step in known:
            for value in values if isinstance(values, list | tuple) else [values]:
                known |= clone(estimator).set_params(**{step: value}).get_params()
    if name in known:
        return
    holder = known.get(owner) if owner else estimator
    is_open = hasattr(holder, "get_params") and inspect.getfullargspec(type(holder).__init__).varkw
    if is_open and not difflib.get_close_matches(name.rpartition("__")[2], holder.get_params(), cutoff=0.85):
        return
    if within := [each for each in known if each.endswith(f"__{name}")]:
        raise InputError(f"unknown parameter {name!r}. Did you mean {within[-1]!r}?")
    raise InputError(unknown("parameter", name, known))
