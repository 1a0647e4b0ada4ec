"""A study's ledger: every run and prior that it has ever declared, which its certificates must pay for.

Entries are written before their runs start and are never removed. Stopping early, or running a smaller grid
afterwards, therefore cannot lower the price.
"""

from collections.abc import Container, Iterable, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from boundlab.bounds.budget import Budget
from boundlab.models.ledger import read_ledger, write_ledger
from study.families import Choices


class Declared(NamedTuple):
    """One run. `behind` counts the choices made elsewhere that went into its settings."""

    dataset: str
    fingerprint: str
    scale: str
    prior: str | None
    priors_behind: int = 1
    runs_behind: int = 1


class Risk(NamedTuple):
    """The chances of being wrong that some run on a data set allows its bound."""

    dataset: str
    fingerprint: str
    delta: float
    delta_mc: float


class Inheritance(NamedTuple):
    """What taking settings from one study's best run costs on a data set.

    Attributes:
        priors, runs: The least factors, which are the source's own price.
        combinations: A name for each set of values that could have been taken, and that shapes a prior.
        weight: The priors that each of those stands for.
    """

    dataset: str
    fingerprint: str
    source: str
    priors: int
    runs: int
    combinations: tuple[str, ...] = ()
    weight: int = 1


class Ledger:
    """One study's declared runs, by key. Those that only a search has declared are optional."""

    def __init__(self, out: Path, study: str) -> None:
        self._path = ledger_path(out, study)
        self.runs: dict[str, Declared] = {}
        self._risks: set[Risk] = set()
        self._optional: set[str] = set()
        self._inherited: set[Inheritance] = set()
        if not self._path.exists():
            return
        with read_ledger(self._path, "--out") as content:
            self.runs = {key: Declared(*entry) for key, entry in content["runs"].items()}
            self._risks = {Risk(*entry) for entry in content.get("risks", [])}
            self._optional = set(content.get("optional", []))
            taken = (Inheritance(*entry) for entry in content.get("inherited", []))
            self._inherited = {i._replace(combinations=tuple(i.combinations)) for i in taken}

    def declare(
        self,
        runs: Iterable[tuple[str, Declared]],
        risks: Set[Risk] = frozenset(),
        optional: Container[str] = (),
        inherited: Iterable[Inheritance] = (),
    ) -> None:
        """Add runs, for good."""
        self._risks |= risks
        self._inherited.update(inherited)
        for key, run in runs:
            if key not in optional:
                self._optional.discard(key)
            elif key not in self.runs:
                self._optional.add(key)
            old = self.runs.get(key, run)
            self.runs[key] = old._replace(
                priors_behind=max(old.priors_behind, run.priors_behind),
                runs_behind=max(old.runs_behind, run.runs_behind),
            )
        content = {
            "runs": self.runs,
            "risks": sorted(self._risks),
            "optional": sorted(self._optional),
            "inherited": sorted(self._inherited),
        }
        write_ledger(self._path, content)

    def take_over(self, other: "Ledger") -> None:
        """Add all of another's entries."""
        self.declare(other.runs.items(), other._risks, other._optional, other._inherited)  # noqa: SLF001

    def retire(self) -> None:
        """Go on paying for the runs, but no longer wait for them."""
        self._optional = set(self.runs)
        self.declare([])

    def choices(self, dataset: str, fingerprint: str) -> Choices:
        """Count what could have won on a data set. The same name, or the same rows, makes it the same set."""
        rivals = [r for r in self.runs.values() if r.dataset == dataset or r.fingerprint == fingerprint]
        risks = [r for r in self._risks if r.dataset == dataset or r.fingerprint == fingerprint]
        deltas = [max(r.delta for r in risks), max(r.delta_mc for r in risks)] if risks else []
        taken = [i for i in self._inherited if i.dataset == dataset or i.fingerprint == fingerprint]
        prices = [price([i for i in taken if i.source == name]) for name in {i.source for i in taken}]
        priors = max(sum(p for p, _ in prices), *(run.priors_behind for run in rivals))
        runs = max(sum(r for _, r in prices), *(run.runs_behind for run in rivals))
        own = len({run.prior for run in rivals})
        return Choices(own * priors, len(rivals) * runs, Budget.together(deltas), inherited=priors)

    def planned(self, tried: Container[str]) -> dict[str, dict[str, int]]:
        """Count the declared runs by scale and data set, the optional ones only if they were `tried`."""
        counts: dict[str, dict[str, int]] = {}
        for key, run in self.runs.items():
            at_scale = counts.setdefault(run.scale, {})
            at_scale[run.dataset] = at_scale.get(run.dataset, 0) + (key not in self._optional or key in tried)
        return counts


def price(taken: Sequence[Inheritance]) -> tuple[int, int]:
    """Return the factors on priors and runs, for all that was ever taken from one source."""
    combinations = len({name for entry in taken for name in entry.combinations})
    priors = max((max(entry.priors, combinations * entry.weight) for entry in taken), default=1)
    return priors, max((entry.runs for entry in taken), default=1)


def ledger_path(out: Path, study: str) -> Path:
    """Return the file that holds, or would hold, a study's ledger."""
    return out / "studies" / f"{study}.json"
