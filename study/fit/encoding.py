"""Running a model's pretrained networks over its table, before the search and where that will run."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from boundlab.models.steps import Engine, Steps
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.pretrained.checkpoint import Checkpoint
from boundlab.models.tabular.pretrained.spreading import Work
from boundlab.models.tabular.splits import Positions
from boundlab.models.threads import LARGE
from study.fit.searched import SearchCommand

_WORTH_RAY = 100_000  # tokens, which take about as long as its start


def encode_table(
    command: SearchCommand,
    minutes: float | None,
    preprocessing: Preprocessing,
    table: pd.DataFrame,
    first: Positions,
) -> Preprocessing:
    """Fill the cache of features. With `minutes`, return the encoders at the sizes that keep to them."""
    works, scale = {}, len(table) / len(first)
    for name, encoder in preprocessing.pretrained.items():
        some, everything = (encoder.items(rows).tolist() for rows in (table.iloc[first], table))
        works[name] = Work.of(preprocessing.checkpoints[name], some, everything, scale)
    if not (tokens := sum(work.tokens for work in works.values())):
        return preprocessing
    steps = partial(_steps, works, minutes and minutes / len(works), preprocessing.reading.encoder == "auto")
    return preprocessing.with_checkpoints(command.prepare(steps, tokens > _WORTH_RAY, LARGE))


def _steps(
    works: Mapping[str, Work], minutes: float | None, is_auto: bool, engine: Engine
) -> Steps[dict[str, Checkpoint | None]]:
    found = {}
    for name, work in works.items():
        has_words = work.options[0].checkpoint.modality == "text"
        found[name] = yield from work.steps(engine, minutes, optional=is_auto and has_words)
    return found
