"""A grid's values: lists and ranges, and the points that are taken from them."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

from boundlab.models.sampler import Range
from study.code.reference import Code

Grid = dict[str, Any]
"""Settings by name, each with one value, a list of them, or a range."""

MOST_RUNS = 1_000_000  # on one data set


def listed(values: Any) -> list[Any]:
    """Return a setting's values as a list."""
    return values if isinstance(values, list) else [values]


def size(grid: Grid) -> int:
    """Count the combinations of a grid's lists."""
    return math.prod(len(listed(values)) for values in grid.values())


def every_point(grids: Sequence[Grid]) -> Iterator[tuple[int, Grid]]:
    """Yield each combination, with the number of its grid."""
    for case, grid in enumerate(grids):
        for point in itertools.product(*map(listed, grid.values())):
            yield case, dict(zip(grid, point, strict=True))


def random_points(grids: Sequence[Grid]) -> Iterator[tuple[int, Grid]]:
    """Yield points without end, from each grid in turn. They depend on nothing but the grids."""
    for number in itertools.count():
        case, point = number % len(grids), {}
        for key, values in grids[case].items():
            source = random.Random(f"{key} {number}")
            value = listed(values)[int(source.random() * len(listed(values)))]
            point[key] = _drawn(value, source)
        yield case, point


def ranges_in(grid: Grid) -> set[str]:
    """Name the settings of a typed grid that have a range, the code's arguments too."""
    values = [(key, value) for key, values in grid.items() for value in values]
    values += [(f"{key}.{n}", v) for key, c in values if isinstance(c, Code) for n, v in c.arguments.items()]
    return {key for key, value in values if isinstance(value, Range)}


def _drawn(value: Any, source: random.Random) -> Any:
    if isinstance(value, Code) and value.arguments:
        return value.given({name: _drawn(each, source) for name, each in sorted(value.arguments.items())})
    return value.at(source.random()) if isinstance(value, Range) else value
