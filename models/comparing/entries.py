"""From a table to a contest: from a column for each model, or a log with a row for each model and item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from boundlab.models.auditing.rows import LEAST_ROWS, AuditedRows, in_range
from boundlab.models.auditing.sources import Labels, Predictions, Said, Scores, complete_numbers
from boundlab.models.claims.evidence import Answers
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.comparing.contest import Contest
from boundlab.models.errors import InputError, find_column, listed, shown
from boundlab.models.guard import Design, Sampling, guard
from boundlab.models.steps import content_key
from boundlab.models.tabular.columns import as_cells

_MOST_MODELS = 50


@dataclass(frozen=True)
class Layout:
    """Where a table has its models' answers. A log names `between`, the model, and `pair`, the item."""

    prediction: Sequence[str] = ()
    score: Sequence[str] = ()
    positive: str | None = None
    value: str | None = None
    between: str | None = None
    pair: str | None = None

    def __post_init__(self) -> None:
        if any(logged := [self.value, self.between, self.pair]):
            if not all(logged) or self.prediction or self.score:
                raise InputError(
                    "a log needs --value, --between and --pair, and takes no --prediction or --score."
                )
        elif len(self.columns) < 2 or len({name.casefold() for name in self.columns}) < len(self.columns):
            raise InputError(
                "name two or more different columns with --prediction or --score. For a log with a row for "
                "each model and item, give --value, --between and --pair."
            )
        if bool(self.score) != (self.positive is not None):
            raise InputError(
                "--score and --positive go together: name the label that a high score stands for."
            )

    @property
    def columns(self) -> list[str]:
        """The columns that it needs."""
        return [*self.prediction, *self.score, *filter(None, [self.value, self.between, self.pair])]


@dataclass(frozen=True, eq=False)
class Entries:
    """Each model's answers for the rows of one table. For a log, that has a row for each item."""

    models: dict[str, AuditedRows]
    warnings: Sequence[str]

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        target: pd.Series,
        layout: Layout,
        options: ClaimOptions,
        labels: Labels = None,
    ) -> Self:
        """Read them."""
        if options.require or options.checks or options.gap:
            raise InputError(
                "a comparison takes no --require, --check or --gap. Use `boundlab audit` for those."
            )
        if layout.between:
            return cls(*_from_log(table, layout, options))
        if any(each.reads == "column" for each in options.wanted(None)):
            raise InputError(
                "to compare the means of a score, give a log with --value, --between and --pair."
            )
        sources = [
            *map(Predictions, layout.prediction),
            *(Scores(name, str(layout.positive)) for name in layout.score),
        ]
        found = [AuditedRows.of(table, target, source, options, labels=labels) for source in sources]
        models = {rows.answer_columns[0]: rows for rows in found}
        return cls(
            models, [f"{name!r}: {text}" for name, rows in models.items() for text in rows.said.warnings]
        )

    @property
    def first(self) -> AuditedRows:
        """Any one of them has the table, the target and the labels."""
        return next(iter(self.models.values()))

    def design(self) -> Design:
        """Take the safe reading. What matters is whether the differences between the models hang together."""
        first = self.first
        losses = [rows.losses() or [*rows.said.answers.values.values()] for rows in self.models.values()]
        differences = [np.nan_to_num(other[0] - losses[0][0]) for other in losses[1:]]
        answers = {name for rows in self.models.values() for name in rows.answer_columns}
        target, classes = None if first.target.name is None else first.truth, first.labels is not None
        return guard(
            first.table, target, classes=classes, answers=answers, losses=differences, **first.options.reading
        )

    def pay(self, runs: Path | None) -> int:
        """Enter the comparison in the ledger, and return its attempt among the comparisons on these rows.

        Each model is entered too, and none as the first, so a later audit of the winner pays for the choice.
        """
        attempts, entries = self.first.attempts(runs), sorted(rows.entry() for rows in self.models.values())
        for entry in entries:
            attempts.enter(*entry, least=2)
        requests, models = zip(*entries, strict=True)
        return attempts.enter(
            content_key(requests) * any(requests), content_key(models), series="comparisons"
        )

    def contest(self, sampling: Sampling) -> tuple[Contest, Sampling]:
        """Return the rows that count under a reading, and that reading with its period."""
        design = Design.of(self.first.table, sampling)
        shared = self.first.evidence(design, rows := design.scored())
        models = {
            name: replace(shared, answers=each.said.answers.take(rows)) for name, each in self.models.items()
        }
        return Contest(models), design.about(rows)


def _from_log(
    log: pd.DataFrame, layout: Layout, options: ClaimOptions
) -> tuple[dict[str, AuditedRows], list[str]]:
    """Give each model one value for each item: the mean of its samples, or NaN if it has none."""
    flags = {"--value": layout.value, "--between": layout.between, "--pair": layout.pair}
    value, between, pair = (
        find_column("the log", list(log), str(name), flag) for flag, name in flags.items()
    )
    (measure,) = options.wanted(None)
    values = pd.Series(in_range(measure, complete_numbers(log[value], f"--value {value}")))
    (models, names), (items, _) = _keys(log[between], "--between", sort=True), _keys(log[pair], "--pair")
    if not 2 <= len(names) <= _MOST_MODELS:
        raise InputError(
            f"--between {between} must name 2 to {_MOST_MODELS} models, and has {listed(names)}."
        )
    cells = values.groupby([items, models])
    means, samples = cells.mean().clip(*measure.span()).unstack(), cells.size()
    shared = means.notna().T.astype(int) @ means.notna().astype(int)
    if (least := shared.stack().min()) < LEAST_ROWS:
        first, second = shared.stack().idxmin()
        raise InputError(
            f"{names[first]!r} and {names[second]!r} share {least} values of {pair!r}, and a comparison "
            f"needs {LEAST_ROWS}. Spell each model one way, and set --pair to a column that names an item "
            "alike for all."
        )
    warnings = [
        f"{name!r} lacks {lacks:,} of the {len(means):,} items, so its comparisons are about the others."
        for name, lacks in zip(names, means.isna().sum(), strict=True)
        if lacks
    ]
    if repeated := int((samples > 1).sum()):
        warnings.append(
            f"In {repeated:,} cases a model has several samples of one item. Their mean counts once."
        )
    table = _items(log.drop(columns=[value, between]), items, options)
    nothing = pd.Series(np.zeros(len(means)))
    said = {
        name: Said(Answers(np.zeros(len(means)), values={measure.key: means[place].to_numpy()}))
        for place, name in enumerate(names)
    }
    return {
        name: AuditedRows(table, nothing, None, nothing.to_numpy(), each, options, ())
        for name, each in said.items()
    }, warnings


def _keys(column: pd.Series, flag: str, sort: bool = False) -> tuple[Any, list[str]]:
    if (empty := (cells := as_cells(column)) == "").any():
        raise InputError(f"{flag} {column.name} is empty in data row {empty.argmax() + 1}. Fill it in.")
    codes, names = pd.factorize(cells.str.normalize("NFC"), sort=sort)
    return codes, names.tolist()


def _items(log: pd.DataFrame, items: Any, options: ClaimOptions) -> pd.DataFrame:
    """Return a row for each item, with the columns that say the same of it for every model."""
    firsts, kept = np.unique(items, return_index=True)[1], []
    for name, column in log.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        if not (differs := codes != codes[firsts][items]).any():
            kept.append(name)
        elif options.columns([name]):
            row = differs.argmax()
            raise InputError(
                f"{name!r} is {shown(column.iloc[row])} in data row {row + 1}, and "
                f"{shown(column.iloc[firsts[items[row]]])} for the same item in row "
                f"{firsts[items[row]] + 1}. Set --pair to a column that tells all items apart."
            )
    return log[kept].iloc[firsts].reset_index(drop=True)
