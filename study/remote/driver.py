"""The process that runs a pipeline or a search on the head, and writes what happens to the job's journal."""

import json
import logging
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from types import SimpleNamespace

from boundlab.models.errors import InputError
from boundlab.models.files import write_whole
from boundlab.models.steps import SearchError
from study.code.reference import Loaded
from study.config.study_file import Study
from study.engine.pipeline import Pipeline
from study.engine.plan import Run
from study.engine.run_table import Listener, RunTable
from study.engine.runner import Effort, Progression
from study.engine.scheduler import computing
from study.engine.searching import Search, run_search
from study.remote.agent import JOURNAL, ORDER
from study.storage.ledger import ledger_path
from study.tracking.records import Logged

Note = Callable[..., object]


@dataclass(frozen=True)
class StudyOrder:
    """A pipeline, and by study what the user's MLflow and ledger hold, so that both ends rank alike."""

    pipeline: Pipeline
    logged: Mapping[str, Mapping[str, Logged]]
    ledgers: Mapping[str, bytes]

    def drive(self, folder: Path, address: str, note: Note) -> None:
        """Run the pipeline, with the job's folder as its output folder."""
        pipeline = self.pipeline
        for name, content in self.ledgers.items():
            write_whole(ledger_path(folder, name), content)
        with computing(address, pipeline, folder) as compute:
            for runner in pipeline.runners(pipeline.planner(), lambda: _Journal(self, note), folder):
                name = runner.run_table.study.name

                def show(progression: Progression, name: str = name) -> None:
                    note(study=name, headway=asdict(progression))

                with _relaying(note):
                    effort = compute(runner, show) if runner.waiting else Effort()
                runner.close(effort)
                note(study=name, effort=asdict(effort))


@dataclass(frozen=True)
class SearchOrder:
    """A search, after the user's code that it needs."""

    code: Loaded
    search: Search[object]

    def drive(self, folder: Path, address: str, note: Note) -> None:
        """Store the outputs of all of its calls. The user's machine gets its result from those."""
        with _relaying(note), suppress(SearchError):
            run_search(self.search, address, folder, self.code.code)
        note(ended=True)


class _Journal(Listener):
    def __init__(self, order: StudyOrder, note: Note) -> None:
        self._order, self._note = order, note

    def earlier(self, study: Study) -> Mapping[str, Logged]:
        return self._order.logged[study.name]

    def opened(self, table: RunTable) -> None:
        self._table = table

    def settled(self, run: Run, error: str | None) -> None:
        table, logged = self._table, self._table.logged[run.key]
        halved = {"pause": run.pause, "rung": logged.metrics.get("rung"), "rungs": table.rungs.get(run.key)}
        self._note(study=table.study.name, run=run.key, error=error, **halved)


@contextmanager
def _relaying(note: Note) -> Iterator[None]:
    """Pass remarks on to the user: those of the platform, and those of the models."""
    logs = [logging.getLogger(name) for name in ("study", "boundlab")]
    relay = logging.StreamHandler(SimpleNamespace(write=lambda text: note(text=text)))
    for log in logs:
        log.setLevel(logging.INFO)
        log.addHandler(relay)
    yield
    for log in logs:
        log.removeHandler(relay)


def _main(folder: Path, address: str) -> None:
    with (folder / JOURNAL).open("a", buffering=1) as journal:
        try:
            order = pickle.loads((folder / ORDER).read_bytes())
            # One write for a line, since Ray's threads print too.
            order.drive(folder, address, lambda **event: journal.write(json.dumps(event) + "\n"))
        except InputError as error:
            sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2])
