"""What the verbs that search share: the ledger, where the search runs, and the end of one."""

import shutil
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from boundlab.models.bundle import SUMMARY, Bundle
from boundlab.models.errors import InputError
from boundlab.models.ledger import Attempts
from boundlab.models.results import Result
from boundlab.models.steps import T, content_key
from study.bundles.folder import save
from study.cluster.session import IN_PROCESS
from study.code.reference import Code
from study.data.dataset import Dataset
from study.engine.searching import Search, run_search
from study.fit.options import CertifyOptions, TuneOptions
from study.remote.client import search_on
from study.remote.discovery import locate
from study.remote.link import Head
from study.storage.output_dir import check_format
from study.tracking.logger import CommandLog
from study.tracking.records import TrialRecord


class SearchCommand:
    """One command on one table. Its fits are kept under its `request`, so that it can go on from them."""

    def __init__(
        self, verb: str, dataset: Dataset, chosen: CertifyOptions | TuneOptions, request: str, started: float
    ) -> None:
        self._verb, self._dataset, self._chosen, self._started = verb, dataset, chosen, started
        self._folder = None
        if chosen.runs:
            check_format(chosen.runs)
            name = content_key(request, chosen.out and chosen.out.resolve())
            self._folder = chosen.runs / "unfinished" / name
        self.attempts = Attempts(chosen.runs, dataset.inputs, dataset.target)
        self._place = locate(chosen.cluster, self._folder)

    @cached_property
    def _log(self) -> CommandLog:
        """It is opened only once the input has been accepted."""
        chosen = self._chosen
        return CommandLog(self._verb, chosen.runs, self._dataset.description, chosen.seed, chosen.command)

    def run(
        self,
        search: Search[T],
        code: Code | None,
        here: Callable[[], str | None],
        show: Callable[[TrialRecord], object] = lambda trial: None,
        cells: int = 0,
    ) -> T:
        """Take the search to its end. With no cluster at hand, `here` gives the address: None starts Ray."""
        self.attempts.check_writable()
        log = self._log

        def report(trial: TrialRecord) -> None:
            log.trial(trial)
            show(trial)

        place = self._address(search, code, self._folder, here)
        return run_search(search, place, self._folder, code, report, cells)

    def prepare(self, steps: Search[T], needs_ray: bool, cells: int) -> T:
        """Run work that comes before the search, and that keeps its own results."""
        self.attempts.check_writable()
        folder = self._folder if isinstance(self._place, Head) else None
        folder = folder and folder.with_name(f"{folder.name}-before")
        place = self._address(steps, None, folder, lambda: None if needs_ray else IN_PROCESS)
        found = run_search(steps, place, folder, cells=cells, quiet=True)
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
        return found

    def _address(
        self, search: Search[Any], code: Code | None, folder: Path | None, here: Callable[[], str | None]
    ) -> str | None:
        if isinstance(place := self._place, Head):
            search_on(place, search, code, folder)
            return IN_PROCESS  # which finds every output in the folder
        return place if place or self._chosen.cluster else here()

    def discard(self) -> None:
        """Delete the fits, so that no later command finds them or their failures."""
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def finish(
        self, kind: str, summary: dict[str, Any], data: dict[str, Any], whole: Callable[[], Bundle]
    ) -> Result:
        """Complete the summary, log the result, and write the `whole` bundle.

        A model may predict though no bundle can hold it. That is an error only if one is to be written.
        """
        dataset, out = self._dataset, self._chosen.out
        summary |= {
            "dataset": dataset.description.name,
            "seed": self._chosen.seed,
            "target": dataset.target.name,
            "warnings": [*dataset.warnings, *summary["warnings"]],
            "seconds": time.monotonic() - self._started,
        }
        try:
            result = Result.of(bundle := whole())
        except InputError as error:
            if out:
                raise
            summary["warnings"].append(f"This model cannot be saved: {error}")
            bundle = Bundle(kind, {SUMMARY: summary, "data.json": data})
            result = Result.logged(kind, summary, data)
        self._log.result(bundle)
        if out:
            save(bundle, out)
        self.discard()
        return result
