"""A study from its file to its last words. Heavy imports come late, so that bad input is answered at once."""

from __future__ import annotations

import hashlib
import inspect
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundlab.models.errors import in_python
from boundlab.models.files import path_of, write_whole
from study.api.options import GridOptions, prepare
from study.cli.command import show_notes
from study.code.objects import is_importable, source_of
from study.config.study_file import parse_study, read_study_file
from study.storage.output_dir import check_format, writing_to

if TYPE_CHECKING:
    import pandas as pd

    from study.engine.runner import Outcome

PathLike = str | os.PathLike[str]


@in_python(type="types")
def run(
    study: PathLike | Mapping[str, Any],
    *,
    scale: str = "paper",
    data: Any = None,
    target: str | None = None,
    data_dir: PathLike | None = None,
    out: PathLike = "runs",
    set: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    search: str | None = None,
    trials: int | None = None,
    cluster: PathLike | None = None,
    gpus_per_trial: float = 1,
    independent: bool = False,
    **file_options: Any,
) -> pd.DataFrame:
    """Run a study as `boundlab grid` does, and return a row for each of its runs.

    Args:
        study: A built-in study's name, a file's path, or the content of such a file as a dict. There
            and in `set`, a function or a class may stand for FILE.py:NAME. Its source is saved under `out`.
        data: A name, a path or a DataFrame; a list of those; or a dict of DataFrames by name. A DataFrame
            is saved under `out`, so that its runs can be exported and repeated.
        set: Values that replace the study's own, such as {"lr": [0.001, 0.01]}.
        cluster: As for --cluster. With "none", a debugger can stop in your code.
        independent: Vouches for the rows of a table that seems to hold copies, groups or a time order.
        file_options: How to read the data, as in a study file: drop, types, sheet, encoding and so on.

    Raises:
        ValueError: For bad input, with a message that says what to do.

    >>> grid = {"width": 8, "prior_epochs": 1, "epochs": 1, "draws": 100, "lr": [0.001, 0.01]}
    >>> runs = run({"grid": grid}, data="digits", cluster="none")
    >>> sorted(runs["lr"]), bool(runs["certificate"].le(1).all())
    ([0.001, 0.01], True)
    """
    from study.results import load_runs

    show_notes()
    folder = data_dir or os.environ.get("BOUNDLAB_DATA_DIR")
    options = GridOptions(
        scale=scale,
        data=data,
        target=target,
        data_dir=path_of(folder or None),
        out=path_of(out),
        set=_plain(set or {}, path_of(out).absolute()),
        seeds=seeds,
        search=search,
        trials=trials,
        cluster=None if cluster is None else os.fspath(cluster),
        gpus_per_trial=gpus_per_trial,
        independent=independent,
        file=_plain(file_options, path_of(out)),
    )
    return load_runs(run_study(study, options, logging.getLogger(__name__).info).study.name, options.out)


def run_study(
    source: PathLike | Mapping[str, Any], options: GridOptions, say: Callable[[str], None]
) -> Outcome:
    """Run a study after those that it needs, and say how each went. `grid` and `study.run` both call this."""
    if isinstance(source, Mapping):
        path = Path(f"{source.get('name', 'study')}.yaml").absolute()
        study, options = prepare(parse_study(_plain(source, options.out), path), path, options)
    else:
        study, options = prepare(*read_study_file(os.fspath(source)), options)

    from study.api.launch import launch
    from study.cli import summary
    from study.results import load_results

    options = replace(options, data=_sources(options.data, options.out))
    outcomes = launch(study, options, lambda done: say(summary.tally(done) + "\n"))
    parts = (
        summary.outcome_text(outcomes[-1], load_results(study.name, options.out)),
        summary.next_steps(study, options.out),
        summary.failures(outcomes),
    )
    say("\n\n".join(filter(None, parts)))
    return outcomes[-1]


def estimate_study(source: str, options: GridOptions) -> str:
    """Say what running a study would take, and write nothing."""
    study, options = prepare(*read_study_file(source), options)

    from study.api.launch import plan_only
    from study.cli.summary import estimate

    plans, remarks = plan_only(study, options)
    return "\n".join([*remarks, estimate(plans, options.out, options.search, options.trials)])


def _plain(value: Any, out: Path) -> Any:
    """Return what a YAML file would hold in place of Python's other containers, numbers and functions."""
    if isinstance(value, Mapping):
        return {key: _plain(item, out) for key, item in value.items()}
    if isinstance(value, partial) and not value.args:
        return _plain({"use": value.func, **value.keywords}, out)
    if inspect.isfunction(value) or inspect.isclass(value):
        return _referred(value, out)
    if hasattr(value, "tolist"):  # an array, a column or one of their numbers
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item, out) for item in value]
    return str(value) if isinstance(value, Path) else value


def _referred(thing: Any, out: Path) -> str:
    if is_importable(thing):
        return f"{thing.__module__}:{thing.__name__}"
    content = source_of(thing).encode()
    path = out / "code" / f"{hashlib.sha256(content).hexdigest()[:12]}.py"
    check_format(out)
    with writing_to(out):
        write_whole(path, content)
    return f"{path}:{thing.__name__}"


def _sources(data: Any, out: Path) -> list[str]:
    if isinstance(data, Mapping):
        return [_saved(frame, out, name) for name, frame in data.items()]
    items = (
        [] if data is None else data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    )
    return [os.fspath(item) if isinstance(item, str | os.PathLike) else _saved(item, out) for item in items]


def _saved(frame: Any, out: Path, name: str | None = None) -> str:
    from study.data.tables import as_parquet

    content = as_parquet(frame)
    key = hashlib.sha256(content).hexdigest()
    path = out / "tables" / key[:16] / f"{Path(name or f'table-{key[:8]}').name}.parquet"
    check_format(out)
    with writing_to(out):
        write_whole(path, content)
    return str(path)
