"""The process that runs a pipeline on the head, and writes what happens to the job's journal."""

import io
import json
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import asdict, dataclass
from pathlib import Path

from study.cli.progress import Progression
from study.config.study_file import Study
from study.engine.pipeline import Pipeline
from study.engine.plan import Run
from study.engine.run_table import RunTable
from study.engine.runner import Effort
from study.engine.scheduler import computing
from study.errors import InputError
from study.remote.agent import JOURNAL, ORDER
from study.storage.ledger import Inheritance, ledger_path
from study.storage.output_dir import write_whole
from study.tracking.client import Logged

Note = Callable[..., object]


@dataclass(frozen=True)
class Order:
    """A pipeline, and by study what the user's MLflow and ledger hold, so that both ends rank alike."""

    pipeline: Pipeline
    logged: Mapping[str, Mapping[str, Logged]]
    ledgers: Mapping[str, bytes]


class _Journalled(RunTable):
    note: Note

    def settle(self, run: Run, error: str | None = None) -> bool:
        if settled := super().settle(run, error):
            self.note(study=self.study.name, run=run.key, error=error)
        return settled


class _Relay(io.TextIOBase):
    """Standard error, as the user is to see it."""

    def __init__(self, note: Note) -> None:
        self._note = note

    def write(self, text: str) -> int:
        self._note(text=text)
        return len(text)


def drive(order: Order, folder: Path, address: str, note: Note) -> None:
    """Run the pipeline, with the job's folder as its output folder."""
    pipeline = order.pipeline
    for name, content in order.ledgers.items():
        write_whole(ledger_path(folder, name), content)

    def run_table(study: Study, runs: Sequence[Run], behind: Mapping[str, Inheritance]) -> RunTable:
        opened = _Journalled(
            study, runs, folder, behind, order.logged[study.name], pipeline.trials is not None
        )
        opened.note = note
        return opened

    with computing(address, pipeline, folder) as compute:
        for runner in pipeline.runners(pipeline.planner(), run_table, folder):
            name = runner.run_table.study.name

            def show(headway: Progression, name: str = name) -> None:
                note(study=name, headway=asdict(headway))

            with redirect_stderr(_Relay(note)):
                effort = compute(runner, show) if runner.waiting else Effort()
            runner.close(effort)
            note(study=name, effort=asdict(effort))


def _main(folder: Path, address: str) -> None:
    with (folder / JOURNAL).open("a", buffering=1) as journal:
        try:
            order = pickle.loads((folder / ORDER).read_bytes())
            # One write for a line, since Ray's threads print too.
            drive(order, folder, address, lambda **event: journal.write(json.dumps(event) + "\n"))
        except InputError as error:
            sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2])
