"""Finding the rows that a user's estimator or transformer refuses, so that the others get their answers."""

from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


def in_parts(answer: Callable[[slice], T], start: int, stop: int) -> Iterator[tuple[slice, T | str]]:
    """Yield stretches of rows in order, each with its answer. One row that is refused has the reason."""
    rows = slice(start, stop)
    try:
        found: T | str = answer(rows)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        found = str(error).partition("\n")[0]
    if isinstance(found, str) and stop - start > 1:
        yield from in_parts(answer, start, middle := (start + stop) // 2)
        yield from in_parts(answer, middle, stop)
    else:
        yield rows, found
