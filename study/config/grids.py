"""A grid's values: lists and ranges, and the points that are taken from them."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

from boundlab.models.sampler import Range

Grid = dict[str, Any]
"""Settings by name, each with one value, a list of them, or a range."""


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
            point[key] = value.at(source.random()) if isinstance(value, Range) else value
        yield case, point
