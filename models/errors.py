"""The error for anything that the user can put right."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the cause and says what to do; commands print it and exit 2."""


class LayoutError(InputError):
    """A table was read, but lacks a column or the shape that was asked for."""


def as_arguments(text: str, **names: str) -> str:
    """Reword a command's flags as Python's arguments. `names` has those that Python calls otherwise."""
    names = {"claim": "claims", "check": "checks", "cost": "costs"} | names

    def argument(flag: re.Match[str]) -> str:
        name, value = flag[1].replace("-", "_"), flag[2]
        if name == "independent":
            return "independent=True" + (value or "")
        return f"{names.get(name, name)}={(value or '').lstrip()}"

    return re.sub(r"(?<![\w'\"-])--([a-z][a-z-]*[a-z])( '[^']*'| [\d.]*\d\b)?", argument, text)


@contextmanager
def in_python(**names: str) -> Iterator[None]:
    """Make the errors of a public function name its arguments. It serves as a decorator too."""
    try:
        yield
    except InputError as error:
        error.args = (as_arguments(str(error), **names),)
        raise


def column_called(wanted: str, names: Collection[str]) -> str | None:
    """Return the column of that name, in any letter case if that leaves no doubt."""
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return wanted if wanted in names else alike[0] if len(alike) == 1 else None


def find_column(source: str, names: list[str], wanted: str, option: str) -> str:
    """Return the column that an option names."""
    if (found := column_called(wanted, names)) is None:
        raise LayoutError(f"{source}: {unknown(f'{option} column', wanted, names)}")
    return found


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Word the complaint about an unknown name, with the nearest known one."""
    names = sorted(known)
    by_lower = {option.lower(): option for option in names}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return f"unknown {kind} {name!r}.{hint}" + (f" Choose from: {listed}." if names else "")


def listed(names: list[str]) -> str:
    """Quote the first few names."""
    return ", ".join(map(shown, names[:8])) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def shown(text: object) -> str:
    """Quote a cell, or the start of a long one."""
    return repr(text[:80] + "..." if isinstance(text, str) and len(text) > 80 else text)
