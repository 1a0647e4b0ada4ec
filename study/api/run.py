"""`study.run`: a study from Python."""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from study.api.launch import launch
from study.api.options import GridOptions
from study.api.prepare import prepare
from study.cli import summary
from study.cli.command import show_notes
from study.cli.progress import progress_bar
from study.config.study_file import parse_study, read_study_file
from study.data.frames import as_parquet
from study.results import load_runs
from study.storage.output_dir import check_format, write_whole, writing_to

_log = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]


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
    **file_options: Any,
) -> pd.DataFrame:
    """Run a study as `boundlab grid` does, and return a row for each of its runs.

    Args:
        study: A built-in study's name, a file's path, or the content of such a file as a dict.
        data: A name, a path or a DataFrame; a list of those; or a dict of DataFrames by name. A DataFrame
            is saved under `out`, so that its runs can be exported and repeated.
        set: Values that replace the study's own, such as {"lr": [0.001, 0.01]}.
        cluster: As for --cluster. With "none", a debugger can stop in your code.
        file_options: How to read the data, as in a study file: drop, types, sheet, encoding and so on.

    Raises:
        ValueError: For bad input, with a message that says what to do.

    Example:
        runs = study.run("e1", scale="smoke", data=frame, target="label")
    """
    show_notes()
    folder, names = Path(out).expanduser(), data_dir or os.environ.get("BOUNDLAB_DATA_DIR")
    if isinstance(study, Mapping):
        path = Path(f"{study.get('name', 'study')}.yaml").absolute()
        file = parse_study(_plain(study), path)
    else:
        file, path = read_study_file(os.fspath(study))
    where = None if cluster is None else os.fspath(cluster)
    given = _plain(set or {}), seeds, search, trials, where, gpus_per_trial, _plain(file_options)
    prepared, options = prepare(
        file, path, GridOptions(scale, (), target, Path(names) if names else None, folder, *given)
    )
    options = replace(options, data=_sources(data, folder))
    outcomes = launch(prepared, options, progress_bar, lambda done: _log.info(summary.tally(done)))
    _log.info("\n\n".join(filter(None, [summary.outcome_text(outcomes[-1]), summary.failures(outcomes)])))
    return load_runs(prepared.name, folder)


def _plain(value: Any) -> Any:
    """Return what a YAML file would hold in place of Python's other containers and NumPy's numbers."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else str(value) if isinstance(value, Path) else value


def _sources(data: Any, out: Path) -> list[str]:
    if isinstance(data, Mapping):
        return [_saved(frame, out, name) for name, frame in data.items()]
    items = (
        [] if data is None else data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    )
    return [os.fspath(item) if isinstance(item, str | os.PathLike) else _saved(item, out) for item in items]


def _saved(frame: Any, out: Path, name: str | None = None) -> str:
    content = as_parquet(frame)
    key = hashlib.sha256(content).hexdigest()
    path = out / "tables" / key[:16] / f"{Path(name or f'table-{key[:8]}').name}.parquet"
    check_format(out)
    with writing_to(out):
        write_whole(path, content)
    return str(path)
