"""Choosing the reading of a table: the one that the user names, or else the safe one."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from boundlab.models.errors import InputError, find_column
from boundlab.models.guard import order
from boundlab.models.guard.copies import count_copies
from boundlab.models.guard.design import Design
from boundlab.models.guard.groups import LEAST_GROUPS, Grouping, coarsest, groupings
from boundlab.models.guard.sampling import Sampling
from boundlab.models.guard.values import identifiers, is_ordered
from boundlab.models.tabular.columns import as_cells
from boundlab.models.tabular.reading import type_flag


def guard(
    table: pd.DataFrame,
    target: ArrayLike | None,
    *,
    classes: bool = True,
    group: str | None = None,
    time: str | None = None,
    independent: bool = False,
    pixels: bool = False,
    answers: Collection[str] = (),
    losses: Collection[ArrayLike] = (),
) -> Design:
    """Return the design that the user names, or else the safe one. The same table always gets the same.

    Args:
        table: The typed inputs.
        target: Labels if `classes`, and otherwise a quantity.
        pixels: Whether the rows are images, whose columns name no groups.
        answers: The columns that hold what a model said.
        losses: For a model that is already fixed, how wrong it is on each row.
    """
    if sum(map(bool, (group, time, independent))) > 1:
        raise InputError("--group, --time and --independent read the rows in different ways. Choose one.")
    if group:
        return _named_groups(table, find_column("the inputs", list(table.columns), group, "--group"))
    if time:
        return _named_times(table, find_column("the inputs", list(table.columns), time, "--time"))
    outcomes = pd.DataFrame({f"loss {place}": np.asarray(loss, float) for place, loss in enumerate(losses)})
    if target is not None:
        values = np.asarray(target)
        outcomes.insert(0, "target", pd.Categorical(values) if classes else values.astype(float))
    found = _safe_reading(table.reset_index(drop=True), outcomes, pixels, answers)
    return Design.of(table, Sampling(source="user", why=found.why) if independent else found)


def _safe_reading(
    table: pd.DataFrame, outcomes: pd.DataFrame, pixels: bool, answers: Collection[str]
) -> Sampling:
    found, names = Sampling(source="guard"), [] if pixels else identifiers(table)
    unique = [name for name in names if pd.Index(table[name]).is_unique]  # which show no copy and no group
    for ignored in (names, []) if names and not unique else (names,):
        if copies := count_copies(table.drop(columns=ignored), outcomes, names, answers):
            why = f"{copies:,} of the {len(table):,} rows copy another, which chance does not explain"
            found = replace(found, reading="distinct", why=why, ignored=ignored)
            kept = Design.of(table, replace(found, reading="back-test", copies=True)).rows  # each one's first
            table, outcomes = (part.iloc[kept].reset_index(drop=True) for part in (table, outcomes))
            break
    # What is left once copies count once may still come in groups, or in time.
    inputs = table.drop(columns=list(answers))
    in_time = order.order_in_time(table, outcomes, names)
    grouped = [] if pixels else groupings(inputs, outcomes, unique)
    if grouped := [each for each in grouped if not in_time or _outweighs_time(each, table)]:
        chosen = coarsest(grouped, inputs, outcomes)
        why = f"{chosen.column!r} has {chosen.count:,} values, and rows that share one are alike"
        return Sampling("groups", "guard", chosen.column, why)
    if in_time:
        why = f"{in_time.why}, and {found.why}" if copies else in_time.why
        return replace(found, reading="back-test", column=in_time.column, why=why, copies=bool(copies))
    return found


def _outweighs_time(grouping: Grouping, table: pd.DataFrame) -> bool:
    """In a time series, rows that share a day or a price are alike too, and that makes no groups."""
    returns = int(np.count_nonzero(np.diff(grouping.codes))) > 2 * grouping.count
    is_date = table[grouping.column].dtype.kind == "M"
    return grouping.is_named or (
        grouping.names_things and not is_date and (returns or grouping.count < order.LEAST_ROWS)
    )


def _named_groups(table: pd.DataFrame, name: str) -> Design:
    column = table[name]
    if (gaps := column.isna() if is_ordered(column) else as_cells(column) == "").any():
        raise InputError(f"--group {name} is empty in data row {gaps.argmax() + 1}. Name each row's group.")
    design = Design.of(table, Sampling("groups", "user", name))
    assert design.groups is not None
    if (count := design.groups.max() + 1) < LEAST_GROUPS:
        raise InputError(
            f"--group {name} has only {count} groups, and a claim about a new one needs at least "
            f"{LEAST_GROUPS}. Bring more, or use --by for claims about these."
        )
    return design


def _named_times(table: pd.DataFrame, name: str) -> Design:
    if not is_ordered(column := table[name]):
        raise InputError(f"--time {name} holds neither dates nor numbers. Try {type_flag(name, 'date')}.")
    if column.isna().any():
        raise InputError(
            f"--time {name} is empty in data row {column.isna().argmax() + 1}. Give each row a time."
        )
    return Design.of(table, Sampling("back-test", "user", name))
