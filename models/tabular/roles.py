"""Which encoder each column of a table gets, and which columns are left out."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from boundlab.models.errors import listed
from boundlab.models.tabular.columns import is_identifier, is_numeric, names_an_identifier, row_numbers, texts
from boundlab.models.tabular.encoders.base import Task, encoder_kinds
from boundlab.models.tabular.frames import with_columns
from boundlab.models.tabular.schema import read_mixed

IDENTIFIER = "Left out as an identifier, since it hardly repeats a value"
NUMERIC_TEXT = "Left out as an identifier, since its numbers are held as text. To use it, convert it"
ROW_NUMBER = "Left out as a row number, which says nothing of a new row"
EMPTY = "Left out as empty"
_STRAYS = "Left out the cells that are no number or date, which count as missing, in"
_GAPS = "Missing numbers or dates become the mean"


@dataclass(frozen=True, eq=False)
class Roles:
    """What some rows show of a table's columns. Nothing is learnt yet.

    Attributes:
        table: The rows, with numbers or dates in each mixed column where these rows have nothing else.
        kinds: The kind of encoder for each column that is used.
        gaps: How many values each column of numbers or dates lacks.
        findings: For each thing that the user should hear, the columns that it is about.
    """

    table: pd.DataFrame
    kinds: dict[str, str]
    gaps: dict[str, int]
    findings: dict[str, list[str]]

    @classmethod
    def of(cls, table: pd.DataFrame, task: Task, *, keep_all: bool = False) -> Self:
        """Leave out identifiers and empty columns, unless they are pixels or all that there is.

        A classifier leaves out row numbers too. For a regression they may be the time axis. A column whose
        type the user stated is kept.
        """
        stated, encoders = task.reading.types, encoder_kinds()
        mixed = {name: read_mixed(table[name], task.reading) for name in task.reading.mixed if name in table}
        clean = {name: values for name, (values, strays) in mixed.items() if not strays.any()}
        table = with_columns(table, clean)
        kinds, identifiers = {}, []
        for name, column in table.items():
            guess = next((kind for kind, each in encoders.items() if each.accepts(column, task)), "category")
            kinds[name] = guess if stated.get(name, "date").startswith("date") else stated[name]
            if name not in stated and guess in ("number", "category") and not task.pooled:
                identifiers += [name] if is_identifier(column) else []
        missing = table.isna().sum().to_dict()
        empty = [name for name, count in missing.items() if count == len(table)]
        guessed = table.drop(columns=list(stated), errors="ignore")
        numbering = row_numbers(guessed) if task.classes and not (task.pooled or keep_all) else []
        if len({*empty, *identifiers, *numbering}) == len(kinds):
            numbering = []
        if task.pooled or keep_all or len(empty) + len(identifiers) == len(kinds):
            empty, identifiers = [], []
        left_out = {*empty, *identifiers, *numbering}
        kinds = {name: kind for name, kind in kinds.items() if name not in left_out}
        gaps = {name: missing[name] for name, kind in kinds.items() if kind in ("number", "date")}
        numeric_text = [name for name in identifiers if _is_numeric_text(table[name])]
        findings = {
            IDENTIFIER: [name for name in identifiers if name not in numeric_text],
            NUMERIC_TEXT: numeric_text,
            ROW_NUMBER: numbering,
            EMPTY: empty,
            _STRAYS: [name for name in clean if name in kinds],
            _GAPS: [name for name, count in gaps.items() if count],
        }
        for kind, encoder in reversed(encoders.items()):
            if not task.pooled and (names := [name for name in kinds if kinds[name] == kind]):
                for finding, columns in encoder.findings(table[names]).items():
                    findings.setdefault(finding, []).extend(columns)
        return cls(table, kinds, gaps, {finding: names for finding, names in findings.items() if names})


def sentences(findings: dict[str, list[str]]) -> list[str]:
    """Word some findings."""
    return [f"{finding}: {listed(names)}." for finding, names in findings.items()]


def _is_numeric_text(column: pd.Series) -> bool:
    named = is_numeric(column) or names_an_identifier(str(column.name))
    return not named and pd.to_numeric(texts(column).dropna(), errors="coerce").notna().mean() > 0.9
