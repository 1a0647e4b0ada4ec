"""A filter for each setting that varies: `where.NAME=VALUE`, repeated, or `where.NAME=LOW..HIGH`."""

from collections.abc import Callable
from operator import getitem
from typing import Any

import pandas as pd
import streamlit as st

from boundlab.dashboards import panels, url
from boundlab.dashboards.scope import NothingToShowError, Scope
from boundlab.models.errors import unknown
from study.reports import names


def filtered(
    scope: Scope,
    runs: pd.DataFrame | None = None,
    heeding: Callable[[pd.DataFrame, str], pd.Series] = getitem,
) -> pd.DataFrame:
    """Draw the filters, and return those of the runs that pass them, by default of the finished ones.

    `heeding` gives a setting's values in the runs that heed it. The others pass its filter.
    """
    runs = scope.finished() if runs is None else runs
    for key in (name.removeprefix(url.FILTER) for name in st.query_params if name.startswith(url.FILTER)):
        if key not in scope.results.settings:
            complaint = unknown("setting", key, scope.results.settings)
            panels.notice(f"The filter {url.FILTER}{key} is left out: {complaint}", "warning")
    varied = [name for name in scope.results.varied(runs) if heeding(runs, name).nunique(dropna=False) > 1]
    asked = [name for name in scope.results.settings if url.FILTER + name in st.query_params]
    passed = pd.Series(True, runs.index)
    for name in dict.fromkeys([*varied, *asked]):
        values = st.query_params.get_all(url.FILTER + name)
        span, column = _span(values), heeding(runs, name)
        ranged = names.is_numeric(column) and (span or (names.is_continuous(column) and not values))
        passed[column.index] &= _by_range(name, column, span) if ranged else _by_value(name, column, values)
    if asked:
        place = st.sidebar if passed.any() else st
        place.button(
            "Clear the filters",
            icon=":material/filter_alt_off:",
            on_click=url.change,
            args=({}, (url.FILTER,)),
        )
    if not passed.any():
        raise NothingToShowError(
            f"None of the {len(runs):,} runs matches these filters. Loosen them, or clear them."
        )
    return runs[passed]


def _by_value(name: str, column: pd.Series, asked: list[str]) -> pd.Series | bool:
    levels = names.levels(column)
    asked = list(dict.fromkeys(names.respelt(value) for value in asked))
    options = list(dict.fromkeys([*levels.cat.categories, *asked]))
    label, parameter = panels.literal(names.plain(name)), url.FILTER + name
    if len(options) > names.MOST_LEVELS:
        url.bound(st.sidebar.multiselect, label, parameter, asked, list, options=options, placeholder="Any")
    else:
        pills: dict[str, Any] = {
            "options": options,
            "format_func": panels.literal,
            "selection_mode": "multi",
            "size": "small",
        }
        url.bound(st.sidebar.pills, label, parameter, asked, list, **pills)
    return levels.isin(asked) if asked else True


def _by_range(name: str, column: pd.Series, asked: tuple[float, float] | None) -> pd.Series | bool:
    stops = sorted(
        {*column.dropna().astype(float).quantile([i / 50 for i in range(51)], "nearest"), *(asked or ())}
    )
    if len(stops) > 1:
        labels = {stop: f"{stop:.3g}" for stop in stops}
        if len(set(labels.values())) < len(stops):  # the slider tells its stops apart by their labels
            labels = {stop: names.value_text(stop) for stop in stops}
        url.bound(
            st.sidebar.select_slider,
            panels.literal(names.plain(name)),
            url.FILTER + name,
            asked or (stops[0], stops[-1]),
            lambda ends: [] if ends == (stops[0], stops[-1]) else ["..".join(map(names.value_text, ends))],
            options=stops,
            value=(stops[0], stops[-1]),
            format_func=labels.__getitem__,
        )
    return column.between(*asked) if asked else True


def _span(values: list[str]) -> tuple[float, float] | None:
    try:
        [value] = values
        low, high = sorted(map(float, value.split("..")))
    except ValueError:
        return None
    return (low, high) if low <= high else None
