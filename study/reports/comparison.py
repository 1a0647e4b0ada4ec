"""Our runs in the layout of one of the paper's tables, with its value and the difference in each cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from study.reports import Table
from study.reports.best import LEGEND
from study.results import metric

CELL = ["dataset", "row", "seed"]
"""Runs with these alike compete for one place in a table."""

_CLOSE = 1.15  # times a published certificate

HEADINGS = {
    "certificate": "Certificate, choices paid",
    "certificate_single": "Certificate, single run",
    "test_error": "Error",
    "kl_per_row": "KL / n",
    "posterior_mean_error": "Posterior mean error",
    "prior_mean_error": "Prior mean error",
    "prior_error": "Prior error",
    "means_and_scales": "Parameters",
    "holdout_bound": "Hold-out bound",
    "majority_error": "Majority error",
}


@dataclass(frozen=True)
class Published:
    """The paper's numbers in one table: by data set and row, a value for each of `columns`."""

    columns: list[str]
    values: dict[str, dict[str, list[float | None]]]
    errata: tuple[dict[str, Any], ...] = ()

    def value(self, dataset: str, row: str, column: str) -> float | None:
        """Return a cell, or None where the paper has none."""
        values = self.values.get(dataset, {}).get(row)
        return values[self.columns.index(column)] if values else None

    def erratum(self, dataset: str, row: str, column: str) -> str | None:
        """Say what is wrong with a cell, if anything."""
        if self.value(dataset, row, column) is None:
            return None
        for entry in self.errata:
            here = entry.get("dataset", dataset) == dataset and row in entry.get("rows", [row])
            if here and column in entry["columns"]:
                return entry["text"]
        return None


@cache
def published(table: str) -> Published:
    """Return the table of that name, such as "table2"."""
    return Published(**yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())[table])


@dataclass(frozen=True)
class Layout:
    """One of the paper's tables.

    Attributes:
        row: The label of the row to which a run belongs, under `heading`.
        across: How many data sets stand side by side; with 0 each has rows of its own.
    """

    name: str
    caption: str
    heading: str
    row: Callable[[Any], str]
    across: int = 0

    def winners(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Return the run with the best certificate for each data set, row and seed."""
        runs = runs.reindex(columns=runs.columns.union(list(HEADINGS), sort=False)).assign(
            row=[self.row(run) for run in runs.itertuples()],
            kl_per_row=runs["kl"] / runs["n_cert"],
            means_and_scales=2 * runs["parameters"],
        )
        return runs.loc[runs.groupby(CELL)["certificate"].idxmin()]


class Comparison:
    """The winners of one layout beside the published values. `datasets` are those that were planned."""

    def __init__(self, layout: Layout, winners: pd.DataFrame, datasets: list[str]) -> None:
        self._layout, self._paper = layout, published(layout.name)
        self._cells = dict(iter(winners.groupby(["dataset", "row"])))
        self._datasets = [
            name for name in dict.fromkeys([*self._paper.values, *datasets]) if name in datasets
        ]
        self._errata: list[str] = []

    def main_table(self) -> Table:
        """Return the paper's table."""
        columns, layout = self._paper.columns, self._layout
        if layout.across:
            lines = self._side_by_side(columns)
        else:
            lines = [["Data set", layout.heading, *(HEADINGS[column] for column in columns)]]
            lines += [
                [name, row, *(self._cell(name, row, c) for c in columns)] for name, row in self._places()
            ]
        caption = (
            f"{layout.caption} Each cell is ours (published, difference), from the run with the best "
            "certificate. With several seeds it is the median [least, most]. A single-run certificate does "
            "not pay for that choice, nor do the published ones. Errors are on the test set, and stochastic "
            "unless of a mean."
        )
        notes = [f"†{number} {text}" for number, text in enumerate(self._errata, 1)]
        notes += [LEGEND] if self.marks_table() else []
        return Table(layout.name, " ".join([caption, *notes]), pd.DataFrame(lines[1:], columns=lines[0]))

    def baselines_table(self) -> Table:
        """Return, for the same runs, the certificate that pays for choosing and its rivals."""
        columns = ["certificate", "holdout_bound", "majority_error", "certificate_single"]
        lines = [
            [
                name,
                row,
                *(self._ours(name, row, column) for column in columns),
                f"{ratio:.2f}" if (ratio := self._ratio(name, row)) else "",
            ]
            for name, row in self._places()
            if self._values(name, row, "certificate").size
        ]
        header = ["Data set", self._layout.heading, *(HEADINGS[c] for c in columns), "Single run / published"]
        caption = "The same runs, with the certificate that stays true however one picks among them."
        sound = [cell for cell in self._places() if not self._paper.erratum(*cell, "certificate_single")]
        if ratios := [ratio for cell in sound if (ratio := self._ratio(*cell))]:
            caption += (
                f" Errata aside, {sum(ratio <= _CLOSE for ratio in ratios)} of {len(ratios)} single-run "
                f"certificates are at most {_CLOSE - 1:.0%} above the published ones."
            )
        return Table(f"{self._layout.name}-baselines", caption, pd.DataFrame(lines, columns=header))

    def marks_table(self) -> list[Table]:
        """Return what the marks of the main table stand for, if it has any."""
        lines = [[*cell, "; ".join(found)] for cell in self._places() if (found := self._marks(*cell))]
        cells = pd.DataFrame(lines, columns=["Data set", self._layout.heading, "Why"])
        caption = "The cells that a wider grid or more epochs could better, on at least one seed."
        return [Table(f"{self._layout.name}-marks", caption, cells)] if lines else []

    def _side_by_side(self, columns: list[str]) -> list[list[str]]:
        across, lines = min(self._layout.across, len(self._datasets)), []
        for start in range(0, len(self._datasets), across):
            names = self._datasets[start : start + across]
            blanks = [""] * (len(columns) * (across - len(names)))
            lines.append(
                [self._layout.heading, *(f"{n}: {HEADINGS[c]}" for n in names for c in columns), *blanks]
            )
            for row in dict.fromkeys(row for name, row in self._places() if name in names):
                lines.append([row, *(self._cell(name, row, c) for name in names for c in columns), *blanks])
        return lines

    def _places(self) -> list[tuple[str, str]]:
        """List each data set's rows: the paper's first, whether or not they have run."""
        order = [row for rows in self._paper.values.values() for row in rows]
        places = []
        for name in self._datasets:
            ours = [row for dataset, row in self._cells if dataset == name]
            ours.sort(key=lambda row: order.index(row) if row in order else len(order))
            places += [(name, row) for row in dict.fromkeys([*self._paper.values.get(name, {}), *ours])]
        return places

    def _values(self, name: str, row: str, column: str) -> pd.Series:
        runs = self._cells.get((name, row))
        return pd.Series(dtype=float) if runs is None or column not in runs else runs[column].dropna()

    def _marks(self, name: str, row: str) -> list[str]:
        return list(dict.fromkeys(mark for found in self._values(name, row, "marks") for mark in found))

    def _ours(self, name: str, row: str, column: str) -> str:
        values = self._values(name, row, column)
        if values.empty:
            return ""
        spread = f" [{_number(values.min(), column)}, {_number(values.max(), column)}]"
        return _number(values.median(), column) + (spread if len(values) > 1 else "")

    def _cell(self, name: str, row: str, column: str) -> str:
        ours, theirs = self._ours(name, row, column), self._paper.value(name, row, column)
        signs = {mark[0] for mark in self._marks(name, row)} if column == "certificate_single" else set()
        mark = "".join(f" {sign}" for sign in sorted(signs, reverse=True))
        if theirs is None:
            return ours + mark
        if erratum := self._paper.erratum(name, row, column):
            self._errata += [erratum] * (erratum not in self._errata)
            mark += f" †{self._errata.index(erratum) + 1}"
        if not ours:
            return f"missing ({_number(theirs, column)}){mark}"
        # The difference of the printed numbers, so that a reader's own subtraction agrees.
        gap = float(_number(self._values(name, row, column).median(), column)) - theirs
        return f"{ours} ({_number(theirs, column)}, {gap:+{_style(column)}}){mark}"

    def _ratio(self, name: str, row: str) -> float | None:
        ours, theirs = (
            self._values(name, row, "certificate_single"),
            self._paper.value(name, row, "certificate_single"),
        )
        return ours.median() / theirs if theirs and len(ours) else None


def _style(column: str) -> str:
    return {"kl_per_row": ".0e", "means_and_scales": ".0f"}.get(column, ".3f")


def _number(value: float, column: str) -> str:
    return metric(column).text(value, 3) if metric(column).bound else f"{value:{_style(column)}}"
