"""What the verbs that search share: the folder of an unfinished search, and the end of one."""

import shutil
from collections.abc import Callable
from pathlib import Path

from boundlab.models.bundle import SUMMARY, Bundle
from boundlab.models.errors import InputError
from boundlab.models.results import Result
from boundlab.models.steps import content_key
from study.bundles.folder import save
from study.storage.output_dir import check_format
from study.tracking.logger import CommandLog


def unfinished_folder(runs: Path | None, out: Path | None, request: str) -> Path | None:
    """Return where a search keeps its fits, so that the same command goes on from them."""
    if not runs:
        return None
    check_format(runs)
    return runs / "unfinished" / content_key(request, out and out.resolve())


def discard(folder: Path | None) -> None:
    """Delete a search's fits."""
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


def recorded(whole: Callable[[], Bundle], bare: Bundle, log: CommandLog, out: Path | None) -> Result:
    """Log a result, and write its bundle to `out`.

    A model may predict though no bundle can hold it. Without `out`, the `bare` one then stands in.
    """
    try:
        result = Result.of(bundle := whole())
    except InputError as error:
        if out:
            raise
        bare[SUMMARY]["warnings"].append(f"This model cannot be saved: {error}")
        bundle, result = bare, Result.logged(bare.kind, bare[SUMMARY], bare["data.json"])
    log.result(bundle)
    if out:
        save(bundle, out)
    return result
