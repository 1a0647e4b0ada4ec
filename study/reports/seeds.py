"""Seeds as replicates: the mean and standard deviation of results, over the runs that differ only in seed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError, unknown
from study.families.metrics import present
from study.reports import Table, names
from study.results import Results

_BEST = 5
_SPREAD = "Mean ± standard deviation over {seeds}."


def table(
    results: Results,
    runs: pd.DataFrame,
    rows: Sequence[str],
    columns: Sequence[str] = (),
    show: Sequence[str] = (),
    *,
    numbers: bool = False,
) -> Table:
    """Return a cell for each value of these settings. With `numbers`, mean, spread and count stand apart."""
    runs = results.metrics.with_ratios(runs)
    show = list(dict.fromkeys(show or [*results.metrics.headlines(runs)[:2], *results.own]))
    rows, columns = list(dict.fromkeys(rows)), list(dict.fromkeys(columns))
    _check(results, runs, [*rows, *columns], show)
    if runs["dataset"].nunique() > 1 and "dataset" not in [*rows, *columns]:
        rows.insert(0, "dataset")
    keys, seeds = [*rows, *columns], runs["seed"].nunique()
    ranked, cells, chosen = points(results, runs), dict[tuple[str, ...], pd.DataFrame](), False
    levels = pd.DataFrame({name: names.levels(runs[name]) for name in keys})
    for point in ranked:
        place = tuple(levels.loc[point.index[0]])
        chosen |= cells.setdefault(place, point) is not point
    lines = []
    for row in _values(levels, rows):
        line: dict[str, object] = dict(zip(rows if numbers else map(names.plain, rows), row, strict=True))
        for column in _values(levels, columns):
            where = ", ".join(f"{name}={value}" for name, value in zip(columns, column, strict=True))
            for name in show:
                values = cells.get((*row, *column), runs[:0])[name].dropna()
                if numbers:
                    found = zip(("mean", "std", "seeds"), (*_moments(values), len(values)), strict=True)
                    line |= {f"{name}_{kind} {where}".strip(): value for kind, value in found}
                else:
                    line[", ".join(filter(None, [names.plain(name), where]))] = cell(results, values, seeds)
        lines.append(line)
    caption = _SPREAD.format(seeds=_counted(seeds))
    if chosen:
        caption += (
            f" Where other settings vary, a cell has those with the best mean {_ranking(results, runs)}, "
            "among those with most seeds."
        )
    caption = " ".join([caption, *results.gaps(runs["scale"].iloc[0]), *results.warnings(runs)])
    return Table("seeds", caption, pd.DataFrame(lines).replace({"null": ""}))


def best_points(results: Results, runs: pd.DataFrame) -> list[Table]:
    """Return the settings with the best means on each data set, if there are several seeds."""
    if results.is_of_commands or (seeds := runs["seed"].nunique()) < 2:
        return []
    runs, lines = results.metrics.with_ratios(runs), []
    varied = [name for name in results.varied(runs) if name != "seed"]
    shown = [*results.metrics.headlines(runs)[:2], *results.own]
    for dataset, own in runs.groupby("dataset"):
        for point in points(results, own)[:_BEST]:
            means = {names.plain(name): cell(results, point[name].dropna(), seeds) for name in shown}
            lines.append({"Data set": dataset, **means, **{name: point[name].iloc[0] for name in varied}})
    caption = f"The settings with the best mean {_ranking(results, runs)}. "
    return [Table("seeds", caption + _SPREAD.format(seeds=_counted(seeds)), pd.DataFrame(lines))]


def points(results: Results, runs: pd.DataFrame) -> list[pd.DataFrame]:
    """Group finished runs that differ only in seed. The best mean is first, after all with more seeds."""
    keys = [name for name in results.varied(runs) if name != "seed"]
    numbers = runs.groupby(["dataset", *present(runs, ["fingerprint", "code"]), *keys], dropna=False).ngroup()
    # A setting that a network lacks can leave two runs of one seed alike.
    runs = runs[~pd.concat([numbers, runs["seed"]], axis=1).duplicated()]
    grouped = runs.groupby(numbers)
    means = grouped[present(runs, (m.name for m in results.metrics.metrics if m.role == "ranks"))].mean()
    order = grouped.size()[results.metrics.ranked(means).index].sort_values(ascending=False, kind="stable")
    return [grouped.get_group(number) for number in order.index]


def cell(results: Results, values: pd.Series, seeds: int) -> str:
    """Print a result's mean and spread, and its count of seeds if some are missing."""
    if values.empty:
        return ""
    (mean, spread), measure = _moments(values), results.metrics[str(values.name)]
    text = measure.text(mean)
    if np.isfinite(spread):
        decimals = 0 if "e" in text else len(text.partition(".")[2])
        text += f" ± {spread:.{decimals}f}" if decimals else f" ± {spread:.2g}"
    return text + (f" ({_counted(len(values))})" if len(values) < seeds else "")


def _moments(values: pd.Series) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):  # an infinite bound has no spread
        return float(values.mean()), float(values.std())


def _counted(seeds: int) -> str:
    return "1 seed" if seeds == 1 else f"{seeds} seeds"


def _ranking(results: Results, runs: pd.DataFrame) -> str:
    return results.metrics[results.metrics.comparable(runs)[0]].label.lower()


def _values(levels: pd.DataFrame, keys: list[str]) -> list[tuple[str, ...]]:
    if not keys:
        return [()]
    return list(levels[keys].drop_duplicates().sort_values(keys).itertuples(index=False, name=None))


def _check(results: Results, runs: pd.DataFrame, keys: list[str], show: list[str]) -> None:
    settings = ["dataset", *(name for name in results.settings if name != "seed")]
    for name in keys:
        if name == "seed":
            raise InputError("each cell is a mean over the seeds. For a row for each run, give --csv alone.")
        if name not in settings:
            raise InputError(f"in {results.name}: {unknown('setting', name, settings)}")
        if keys.count(name) > 1:
            raise InputError(f"{name} is in both --rows and --columns. Drop one.")
    measures = [name for name in runs if names.is_numeric(runs[name])]
    for name in show:
        if name not in measures:
            raise InputError(f"in {results.name}: {unknown('result', name, measures)}")
