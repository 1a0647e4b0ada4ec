"""The process that runs a journey on the head, and writes what happens to the job's journal."""

import io
import json
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import asdict, dataclass
from pathlib import Path

from study.computing import computing
from study.definition import Study
from study.errors import InputError
from study.folder import write_whole
from study.journey import Journey
from study.ledger import Inheritance, ledger_path
from study.plan import Run
from study.progress import Headway
from study.remote.agent import JOURNAL, ORDER
from study.runner import Effort
from study.standings import Standings
from study.tracking import Logged

Note = Callable[..., object]


@dataclass(frozen=True)
class Order:
    """A journey, and by study what the user's MLflow and ledger hold, so that both ends rank alike."""

    journey: Journey
    logged: Mapping[str, Mapping[str, Logged]]
    ledgers: Mapping[str, bytes]


class _Journalled(Standings):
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
    """Run the journey, with the job's folder as its output folder."""
    journey = order.journey
    for name, content in order.ledgers.items():
        write_whole(ledger_path(folder, name), content)

    def standings(study: Study, runs: Sequence[Run], behind: Mapping[str, Inheritance]) -> Standings:
        opened = _Journalled(
            study, runs, folder, behind, order.logged[study.name], journey.trials is not None
        )
        opened.note = note
        return opened

    with computing(address, journey, folder) as compute:
        for runner in journey.runners(journey.planner(), standings, folder):
            name = runner.standings.study.name

            def show(headway: Headway, name: str = name) -> None:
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
