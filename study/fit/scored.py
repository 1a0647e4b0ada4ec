"""What the verbs that judge existing models share: reading their table, and writing their result."""

import logging
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boundlab.models.bundle import Bundle
from boundlab.models.claims.options import ClaimOptions, column_and_bins
from boundlab.models.errors import InputError, LayoutError
from boundlab.models.results import Result
from study.bundles.folder import save
from study.data.dataset import Dataset, Description
from study.data.options import FileOptions
from study.data.sources import Sources

_log = logging.getLogger(__name__)

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Outputs:
    """The folders of the bundle and of MLflow's log of the `command`. Without them nothing is written."""

    out: Path | None = None
    runs: Path | None = None
    command: str = ""


def read_scored(
    sources: Sources,
    table: Any,
    asked: ClaimOptions,
    needs: Iterable[str],
    as_typed: Iterable[str | None],
    own: Collection[str] = (),
    are_inputs: bool = False,
) -> Dataset:
    """Read the columns that the claims use and those in `needs`, and any others that can be read.

    Args:
        as_typed: Columns of names or labels, in which 007 is not 7. Predictions of a quantity are not.
        own: The names of a user's loss functions, which read the target and are no columns.
        are_inputs: Whether `as_typed` are a model's inputs, and not its answers.
    """
    measures = asked.wanted(None)
    targets = {each.target for each in measures} - {None}
    if (labelled := bool(own or targets)) and not sources.target:
        raise InputError("name the column of true values with --target.")
    parts = [column_and_bins(text) for text in (*asked.by, *asked.gap)]
    named = [
        *(name for name, bins in parts if not bins),
        asked.group,
        *(as_typed if are_inputs or not (own or "quantity" in targets) else ()),
    ]
    types = {
        name: "category" for name in named if name and name.casefold() != (sources.target or "").casefold()
    }
    needs = [*needs, *(name for name, bins in parts if bins), *filter(None, [asked.time])]
    needs += [each.argument for each in measures if each.reads == "column" and each.argument not in own]
    reader = replace(
        sources, classes="classes" in targets, options=sources.options.over(FileOptions(types=types))
    )
    try:
        dataset = reader.load(table, needs=needs, labelled=labelled)
    except LayoutError as error:
        raise InputError(str(error).replace("--type column", "column")) from None
    _log.info(dataset.introduction())
    return dataset


def published(bundle: Bundle, verb: str, data: Description, outputs: Outputs) -> Result:
    """Log a bundle in MLflow and write it, where `outputs` names a place. Return its result."""
    result = Result.of(bundle)
    if outputs.runs:
        from study.tracking.logger import CommandLog

        CommandLog(verb, outputs.runs, data, 0, outputs.command).result(bundle)
    if outputs.out:
        save(bundle, outputs.out)
    return result
