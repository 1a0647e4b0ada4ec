"""The ledger: every run and prior that a study has ever declared, which its certificates must pay for.

Entries are written before their runs start and are never removed. Stopping early, or running a smaller grid
afterwards, therefore cannot lower the price.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from study.errors import InputError
from study.families import Choices
from study.folder import write_whole

FORMAT = 1


class Declared(NamedTuple):
    """One run. `behind` counts the choices made elsewhere that went into its settings."""

    dataset: str
    fingerprint: str
    scale: str
    prior: str | None
    priors_behind: int = 1
    runs_behind: int = 1


class Ledger:
    """One study's declared runs, by key."""

    def __init__(self, out: Path, study: str) -> None:
        self._path = out / "studies" / f"{study}.json"
        self.runs: dict[str, Declared] = {}
        if self._path.exists():
            try:
                runs = json.loads(self._path.read_bytes())["runs"]
                self.runs = {key: Declared(*entry) for key, entry in runs.items()}
            except (ValueError, KeyError, TypeError, AttributeError):
                raise InputError(
                    f"{self._path} is damaged, so the price of choosing cannot be counted. Restore it, or "
                    "choose another --out."
                ) from None

    def declare(self, runs: Iterable[tuple[str, Declared]]) -> None:
        """Add runs, for good."""
        for key, run in runs:
            self.runs[key] = max(self.runs.get(key, run), run, key=lambda entry: entry[-2:])
        write_whole(self._path, json.dumps({"format": FORMAT, "runs": self.runs}).encode())

    def choices(self, dataset: str, fingerprint: str) -> Choices:
        """Count what could have won on a data set. The same name, or the same rows, makes it the same set."""
        rivals = [r for r in self.runs.values() if r.dataset == dataset or r.fingerprint == fingerprint]
        return Choices(
            priors=len({run.prior for run in rivals}) * max(run.priors_behind for run in rivals),
            runs=len(rivals) * max(run.runs_behind for run in rivals),
        )

    def planned(self) -> dict[str, dict[str, int]]:
        """Count the declared runs, by scale and data set."""
        counts: dict[str, dict[str, int]] = {}
        for run in self.runs.values():
            at_scale = counts.setdefault(run.scale, {})
            at_scale[run.dataset] = at_scale.get(run.dataset, 0) + 1
        return counts
