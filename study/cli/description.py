"""How a table was read, as JSON and in words."""

import textwrap
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd

from boundlab.models.errors import shown
from boundlab.models.tabular.cells import is_number
from boundlab.models.tabular.columns import as_cells, is_numeric
from study.data.sources import Sources

_MOST_LABELS = 20  # of a numeric target, beyond which it is a quantity
_MOST_LINES = 200


def describe(sources: Sources, source: str) -> dict[str, Any]:
    """Read the table as `certify` would or, where its target is a quantity, as `regress` would."""
    dataset = sources.load(source)
    target = dataset.target
    numeric = is_numeric(target) or all(is_number(cell, dressed=True) for cell in as_cells(target[:200]))
    quantity = numeric and dataset.description.classes > _MOST_LABELS
    if quantity and (
        not is_numeric(target) or dataset.description.numbered or "text" in dataset.kinds.values()
    ):
        dataset = replace(sources, classes=False).load(source)
    counts = (
        None if quantity else {str(label): int(n) for label, n in target.value_counts().sort_index().items()}
    )
    head = dataset.inputs.iloc[: max(10, 20_000 // dataset.inputs.shape[1])]
    return {
        "dataset": dataset.description.name,
        "fingerprint": dataset.description.fingerprint,
        "rows": dataset.description.rows,
        "target": target.name,
        "labels": counts and list(counts),
        "label_counts": counts,
        "columns": dataset.kinds
        | dict.fromkeys(sorted({*dataset.reading.layout} - {*dataset.kinds}), "left out"),
        "examples": _examples(head),
        "notes": [*dataset.warnings, *dataset.notes],
    }


def description_text(found: dict[str, Any]) -> str:
    """Lay out what `describe` found."""
    target = f"The target is {found['target']!r}"
    lines = [
        f"{found['dataset']} has {found['rows']:,} rows. {target}"
        + (":" if found["labels"] else ", a quantity.")
    ]
    lines += _rows(
        [[shown(label), f"{count:,} rows"] for label, count in (found["label_counts"] or {}).items()]
    )
    lines += ["", "The other columns:"]
    examples = {
        name: textwrap.shorten(", ".join(map(shown, cells)), 70)
        for name, cells in islice(found["examples"].items(), _MOST_LINES)
    }
    lines += _rows([[shown(name), kind, examples.get(name, "")] for name, kind in found["columns"].items()])
    return "\n".join([*lines, *(f"\nNote: {note}" for note in found["notes"])])


def _examples(head: pd.DataFrame) -> dict[str, list[Any]]:
    """Return each column's first three values. A wide table has no time for a Series of each."""
    found, present = {}, head.notna().to_numpy().T
    for name, kind, cells, there in zip(head, head.dtypes, head.to_numpy(object).T, present, strict=True):
        found[name] = [
            (int(v) if float(v).is_integer() else float(v))
            if kind.kind in "iuf"
            else str(getattr(v, "name", v)).removesuffix(" 00:00:00")
            for v in islice(dict.fromkeys(cells[there]), 3)
        ]
    return found


def _rows(cells: list[list[str]]) -> list[str]:
    shown_rows = cells[:_MOST_LINES]
    widths = [max(map(len, column)) for column in zip(*shown_rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in shown_rows]
    return lines + [f"  --json lists {len(cells) - _MOST_LINES:,} more."] * (len(cells) > _MOST_LINES)
