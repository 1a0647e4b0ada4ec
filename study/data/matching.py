"""Which of a new file's columns are the ones that a fitted model needs."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from boundlab.models.errors import InputError, find_column, unknown
from boundlab.models.tabular.cells import is_number
from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.formats.sheet import Sheet, unnamed
from study.data.layout import Layout, header_at, titles
from study.data.options import FileOptions

Match = tuple[Sheet, Layout, list[int]]
"""A sheet, where its rows are, and the place of each needed column."""


class Matcher:
    """Finds a model's columns by name, or else by position. `target` is where its target stood, if known."""

    def __init__(
        self, preprocessing: Preprocessing, source: str, target: int | None, keep: Sequence[str] = ()
    ) -> None:
        self._needed, self._numeric, self._keep = (
            preprocessing.columns,
            set(preprocessing.of_kind("number")),
            keep,
        )
        self._layout = preprocessing.reading.layout or preprocessing.layout
        self._source, self._target = source, target
        if not self._layout and not preprocessing.of_kind("category"):  # an earlier release stored none
            self._layout = self._needed
        names = unnamed(len(self._layout) + 1)
        spare = set(names) - set(self._layout)
        self._nameless = bool(self._layout) and len(spare) == 1
        if self._nameless:
            self._target = names.index(spare.pop())

    def in_names(self, names: Sequence[str]) -> list[int]:
        """Return the places of the needed columns among a file's names."""
        places = self._by_name(names)
        if places is None and self._nameless:
            places = self.by_position(len(names))
        if places is None:
            raise self._missing(names)
        return places

    def in_sheets(self, sheets: list[Sheet], options: FileOptions) -> Match:
        """Find the header among the first rows of any of the sheets, or else match by position."""
        matches: list[Match] = []
        for sheet in sheets:
            rows = [row for row in sheet.head if options.header in (None, row[0])]
            for line, cells in rows:
                if self._by_name(cells) is not None:
                    layout = Layout.below(sheet, line, cells, options)
                    matches.append((sheet, layout, self.in_names(layout.header or [])))
                    break
        if matches:
            return max(matches, key=_fit)
        if options.header and sheets:
            raise self._missing(header_at(sheets[0], options.header))
        complaints = []
        for sheet in sheets:
            try:
                return self._headerless(sheet, options)
            except InputError as complaint:
                complaints.append(complaint)
        raise (
            complaints[0]
            if complaints
            else InputError(f"{self._source} is empty. Check that it is the right file.")
        )

    def by_position(
        self, width: int, rows: Sequence[Sequence[str]] = (), *, with_target: bool = True
    ) -> list[int] | None:
        """Return the needed places in rows like the model's own, with or without a target."""
        known = {name: place for place, name in enumerate(self._layout)}
        if not known or width - len(known) not in (0, int(with_target)):
            return None
        if absent := [name for name in self._keep if name not in known]:
            raise InputError(f"{self._source}: {unknown('--keep column', absent[0], known)}")
        places = [known[name] for name in (*self._needed, *self._keep)]
        if width == len(known):
            return places
        target = self._target
        if target is None:  # then only a column of text among numbers can show where it is
            words = {
                p for cells in rows for p, cell in enumerate(cells) if not is_number(cell, or_missing=True)
            }
            numeric = {known[name] for name in self._numeric}
            fitting = [t for t in range(width) if not any(p != t and p - (p > t) in numeric for p in words)]
            if len(fitting) != 1:
                return None
            [target] = fitting
        return [place + (place >= target) for place in places]

    def _headerless(self, sheet: Sheet, options: FileOptions) -> Match:
        width = sheet.regularity[1]
        skipped = titles(sheet.head, width) if width > 1 else []
        skipped = [row for row in skipped if len(row[1]) != width or not any(row[1][1:])]
        rows = [cells for _, cells in sheet.head[len(skipped) :]]
        if not rows:
            raise InputError(f"{self._source} has no rows of data. Check that it is the right file.")
        if width == len(self._layout) + 2 and not any(any(cells[width - 1 :]) for cells in rows):
            width -= 1  # a delimiter ends each line
        first, after = rows[0], max((line for line, _ in skipped), default=0)
        places = self.by_position(width, rows[1:] or rows)
        wanted = {_folded(name) for name in self._needed if not is_number(name)}
        numeric = [p for p, name in zip(places or [], self._needed, strict=False) if name in self._numeric]
        worded = [not is_number(first[p], or_missing=True, dressed=True) for p in numeric if p < len(first)]
        if places is not None and self._nameless and worded and all(worded):
            return (
                sheet,
                Layout.headless(sheet.head[len(skipped)][0], width, options),
                places,
            )  # a header of no use
        named = sum(_folded(cell) in wanted for cell in first) > (0 if not any(map(is_number, first)) else 1)
        if named or (not any(map(is_number, first)) and (places is None or any(worded))):
            raise self._missing(first)
        if places is None or not numeric:  # without a number, a header of other names would pass for a row
            raise InputError(
                f"{self._source} has no header, and it is not clear which of its {width} columns are the "
                f"model's {len(self._needed)}. Add a line that names them: {', '.join(self._needed[:40])}."
            )
        return sheet, Layout.headless(after, width, options), places

    def _by_name(self, names: Sequence[str]) -> list[int] | None:
        if len(names) < len(self._needed):
            return None
        found = defaultdict(list)
        for place, name in enumerate(names):
            found[_folded(name)].append(place)
        for place, (name, other) in enumerate(zip(names, unnamed(len(names)), strict=True)):
            if not name and not self._nameless:
                found[_folded(other)].append(place)
        if not all(_folded(name) in found for name in self._needed):
            return None
        places = []
        for name in self._needed:
            alike = found[_folded(name)]
            if len(alike) > 1 and len(alike := [p for p in alike if names[p].strip() == name]) != 1:
                raise InputError(f"{self._source} has two columns called {name!r}. Rename one of them.")
            places.append(alike[0])
        if len(set(places)) < len(places):
            return None
        return places + [[*names].index(find_column(self._source, [*names], n, "--keep")) for n in self._keep]

    def _missing(self, names: Sequence[str]) -> InputError:
        folded = set(map(_folded, names))
        absent = [name for name in self._needed if _folded(name) not in folded] or self._needed
        more = f", nor {len(absent) - 1:,} more" if len(absent) > 1 else ""
        spare = set(filter(None, names)) - set(self._needed)
        hint = unknown("column", absent[0], spare).partition(" Did you mean ")[2].partition("? Choose")[0]
        return InputError(
            f"{self._source} has no column {absent[0]!r}{more}, which the model needs. "
            + (
                f"If {hint} is that column, rename it."
                if hint
                else "Add it, with empty cells if it is not known."
            )
        )


def _fit(match: Match) -> tuple[bool, int, int]:
    sheet, width = match[0], match[1].body.width
    return sheet.active, width, sum(len(cells) == width for _, cells in sheet.head)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
