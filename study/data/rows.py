"""Which rows below a header are data. Units, repeated headers, totals and remarks are not."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from boundlab.models.errors import shown
from boundlab.models.tabular.cells import SIGNS, is_number
from study.data.formats.sheet import Row, is_remark

_TOTALS = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_MOST_FOOTERS = 50
_KEEP = "--lines FIRST-LAST names the lines that hold rows."


def units_row(rows: Sequence[Row]) -> str | None:
    """Return a warning, if the first of the rows below a header has words over all of the numbers."""
    if len(rows) < 3:
        return None
    (line, first), rest = rows[0], [cells for _, cells in rows[1:21]]
    words = []
    for place, word in enumerate(first):
        below = [cells[place] for cells in rest if place < len(cells) and cells[place]]
        if word and (word in below or is_number(word, dressed=True)):
            return None
        if (
            not is_number(word, or_missing=True)
            and below
            and all(is_number(c, or_missing=True) for c in below)
        ):
            words.append(word)
    if len(words) > 1 or any(re.fullmatch(rf"[(\[].*[)\]]|[{SIGNS}]", word) for word in words):
        return f"Left out line {line}, which gives units such as {shown(words[0])}. {_KEEP}"
    return None


def filled(block: pd.DataFrame) -> np.ndarray:
    """Say which rows hold anything."""
    found = np.zeros(len(block), bool)
    for place in reversed(range(block.shape[1])):
        column = block.iloc[:, place]
        if (found := found | (column.notna() & (column != "")).to_numpy()).all():
            break
    return found


def without_header(cells: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Drop the header wherever it stands: files that were joined repeat it."""
    alike = cells[cells.iloc[:, -1] == header[-1]]
    same = (alike.to_numpy(object)[:, 1:] == header[1:]).all(axis=1) if len(alike) else []
    same = same & (alike.iloc[:, 0].astype("str").str.lstrip("\ufeff") == header[0]) if any(same) else []
    return cells.drop(index=alike.index[same]) if any(same) else cells


def without_footer(blocks: Iterable[pd.DataFrame], warn: Callable[[str], object]) -> Iterator[pd.DataFrame]:
    """Yield the blocks but for the totals, remarks and empty rows with which the last one ends."""
    held = None
    for block in blocks:
        if held is not None:
            tail = len(held) - 2 * _MOST_FOOTERS  # the footer may begin in these, or follow them
            if len(block) < 2 * _MOST_FOOTERS and tail > 0:
                yield held.iloc[:tail]
                block = pd.concat([held.iloc[tail:], block])
            elif len(block) < 2 * _MOST_FOOTERS:
                block = pd.concat([held, block])
            else:
                yield held
        held = block
    if held is None:
        return
    places, footers = np.flatnonzero(filled(held)), list[int]()
    while len(footers) < min(_MOST_FOOTERS, len(places) - 1):
        if not _is_footer(held, places[-1 - len(footers)]):
            break
        footers.insert(0, places[-1 - len(footers)])
    for place in footers:
        warn(
            f"Left out line {held.index[place]}, {shown(_opening(held, place)[1])}, below the table. {_KEEP}"
        )
    if len(places):
        yield held.iloc[: places[-1 - len(footers)] + 1]


def _opening(cells: pd.DataFrame, row: int) -> tuple[int, str]:
    return next((place, cell) for place, cell in enumerate(_texts(cells, row)) if cell)


def _texts(cells: pd.DataFrame, row: int) -> list[str]:
    return ["" if cell != cell else str(cell) for cell in cells.iloc[row].tolist()]


def _is_footer(cells: pd.DataFrame, row: int) -> bool:
    """Say whether a row is a remark, or opens with a word such as Total, which no row above has there."""
    (place, word), texts = _opening(cells, row), _texts(cells, row)
    totals = _TOTALS.fullmatch(word)
    if not (totals or (len(texts) > 1 and place <= 1 and is_remark(texts))):
        return False
    above = cells.iloc[:row, place]
    above = above[~above.astype("str").str.fullmatch(_TOTALS.pattern, case=False) | (above == word)]
    # Among a few recurring categories, "mean" or "total" may well be one more.
    follows_total = _TOTALS.fullmatch(str(cells.iat[row - 1, place]))
    is_category = totals and all(texts) and above.duplicated().any() and not follows_total
    return not (above == word).any() and not (is_category and "total" not in word.lower())
