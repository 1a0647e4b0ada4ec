"""Tables as Markdown and CSV, in which the user's text stays text."""

import re
from typing import Any

import pandas as pd

from study.reports import Table

_FORMULA = re.compile(r"\s*[=+\-@]\s*\S|[\t\r]")  # a sign alone is none, and is a common label
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?")


def markdown_text(text: str) -> str:
    """Escape whatever Markdown, HTML or TeX in dollar signs would act on."""
    special = r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:)"
    return re.sub(special, lambda match: "\\" + match[0], " ".join(text.split()))


def to_csv(cells: pd.DataFrame) -> str:
    """Return CSV with all digits. Text that a spreadsheet would run as a formula gets an apostrophe."""
    safe = pd.DataFrame({index: column.map(_csv_cell) for index, (_, column) in enumerate(cells.items())})
    return safe.to_csv(index=False, header=[_csv_cell(name) for name in cells.columns], lineterminator="\n")


def to_markdown(table: Table) -> str:
    """Return the table under its caption."""
    header, *rows = ([markdown_text(cell) for cell in row] for row in cell_texts(table.cells))
    lines = ["| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]]
    return "\n".join([markdown_text(table.caption), "", *lines, ""])


def cell_texts(cells: pd.DataFrame) -> list[list[str]]:
    """Return the header and the rows as they are printed."""
    return [[_text(cell) for cell in row] for row in [cells.columns, *cells.itertuples(index=False)]]


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.4g}"
    return str(cell)


def _csv_cell(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))  # MLflow keeps counts as floats
    text = str(cell)
    risky = isinstance(cell, str) and _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if risky else text
