"""All that one command runs. It names no file to be read, so that a remote head can run it too."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from boundlab.models.errors import InputError
from study.config.dependencies import eligible, inherited
from study.config.grids import Grid
from study.config.study_file import Study
from study.data.dataset import Dataset, Description
from study.engine.halving import Halving, brackets
from study.engine.plan import Run, plan_runs
from study.engine.pool_search import PoolSearch, searched_parts
from study.engine.run_table import Listener, RunTable
from study.engine.runner import Outcome, Runner
from study.families.settings import digest, key_of
from study.storage.ledger import Inheritance
from study.storage.output_dir import writing_to

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """A study, and the one from which it inherits."""

    study: Study
    source: Study | None


class Planner:
    """Plans each study once. Until a source has run, its first eligible run stands in for its best."""

    def __init__(self, described: Sequence[Description]) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self._described = described
        self._plans: dict[str, list[Run]] = {}

    def runs(self, step: Step) -> list[Run]:
        """Return a study's runs on each data set on which it has something to inherit, or needs nothing."""
        study, source, inherit, runs = step.study, step.source, step.study.file.inherit, []
        for data in self._described:
            taken = None
            if source and inherit:
                if source.name in self.outcomes:
                    candidates = [run for run, _ in self.outcomes[source.name].ranked.get(data.name, [])]
                    if (taken := inherited(inherit, [run.settings for run in candidates])) is None:
                        continue
                elif (taken := inherited(inherit, source.expand(data.name))) is None:
                    raise InputError(
                        f"{study.path}: no run of {source.name} matches `inherit.where`. Change it."
                    )
            runs += self._plan(study, data, taken)
        return runs

    def inheritances(self, step: Step, runs: Sequence[Run]) -> dict[str, Inheritance]:
        """Price, by data set, what a study takes from its source, which has run. `runs` are its own."""
        study, source, inherit, found = step.study, step.source, step.study.file.inherit, {}
        if not (source and inherit):
            return {}
        outcome, shaping = self.outcomes[source.name], sorted({*inherit.keys} - study.family.after_prior)
        for data in {run.data for run in runs}:
            own, choices = [run for run in runs if run.data == data], outcome.choices[data.name]
            rivals = {
                digest(_among(run.settings.columns(), shaping))[:12]: run.settings
                for run in outcome.declared
                if run.data == data and eligible(inherit, run.settings)
            }
            # Under another winner, fewer of this study's own settings may be without effect.
            grids = (study.expand(data.name, inherited(inherit, [settings])) for settings in rivals.values())
            plans = [plan_runs(study, data, grid, check=False) for grid in grids]
            wider = max(len({run.prior for run in plan}) for plan in plans) / len({run.prior for run in own})
            found[data.name] = Inheritance(
                data.name,
                data.fingerprint,
                source.name,
                choices.priors,
                math.ceil(choices.runs * max(map(len, plans)) / len(own)),
                tuple(sorted(rivals)),
                choices.inherited * math.ceil(wider),
            )
        return found

    def _plan(self, study: Study, data: Description, taken: Grid | None) -> list[Run]:
        values = {name: [value, key_of(value)] for name, value in (taken or {}).items()}
        if (key := digest(study.name, data.name, values)) not in self._plans:
            self._plans[key] = plan_runs(study, data, study.cases(data.name, taken))
        return self._plans[key]


def _among(columns: Grid, settings: Sequence[str]) -> Grid:
    return {name: value for name, value in columns.items() if name.partition(".")[0] in settings}


@dataclass(frozen=True)
class Pipeline:
    """Studies in the order in which they run, and their data. `trials` is how many Optuna tries."""

    steps: Sequence[Step]
    datasets: Mapping[str, Dataset]
    trials: int | None
    gpus_per_trial: float
    search: str = "grid"

    def planner(self) -> Planner:
        """Return a planner that knows no outcome yet."""
        return Planner([dataset.description for dataset in self.datasets.values()])

    def runners(self, planner: Planner, listener: Callable[[], Listener], out: Path) -> Iterator[Runner]:
        """Open the studies one by one. The caller closes each before asking for the next."""
        for step in self.steps:
            study, runs = step.study, planner.runs(step)
            behind = planner.inheritances(step, runs)
            for name in sorted(self.datasets.keys() - {run.data.name for run in runs}) if step.source else []:
                _log.warning(f"Leaving out {name}: {study.name} has no finished run to inherit from.")
            with writing_to(out):
                table = RunTable(study, runs, out, listener()).open(behind, searched=self.search == "optuna")
                runner = Runner(table, self._searches(study, runs))
            yield runner
            planner.outcomes[study.name] = runner.outcome

    def warnings(self, study: Study, run: Run) -> list[str]:
        """Return what must be said wherever a run's result goes."""
        dataset = self.datasets[run.data.name]
        return [*dataset.warnings, *study.family.warnings(dataset, run.settings)]

    def _searches(self, study: Study, runs: Sequence[Run]) -> list[PoolSearch] | list[Halving] | None:
        if self.search == "halving":
            return [Halving(study.family, bracket) for bracket in brackets(runs)]
        if self.search != "optuna" or self.trials is None:
            return None
        heirs = [
            step.study.file.inherit for step in self.steps if step.source and step.source.name == study.name
        ]
        if heirs:  # a source is searched only for its winner
            runs = [run for run in runs if any(eligible(heir, run.settings) for heir in heirs if heir)]
        return [PoolSearch(study.family, part, self.trials, study.ranges) for part in searched_parts(runs)]
