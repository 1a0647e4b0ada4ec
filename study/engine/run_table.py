"""How a study's runs stand at the current price of choosing, worked out from the store and the ledger."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from study.config.study_file import Study
from study.engine.plan import Run
from study.families import Output
from study.storage.ledger import Declared, Inheritance, Ledger, Risk, price
from study.storage.stage_cache import StageCache
from study.tracking.client import Logged


class RunTable:
    """Opening it declares `runs`, and restates the `earlier` ones. A search means to try only some of `runs`.

    It keeps `logged` in memory. `Record` adds MLflow, which a remote head does without.
    """

    def __init__(
        self,
        study: Study,
        runs: Sequence[Run],
        out: Path,
        behind: Mapping[str, Inheritance],
        earlier: Mapping[str, Logged],
        searched: bool = False,
    ) -> None:
        self.study, self.runs, self.store, self.logged = study, runs, StageCache(out), dict(earlier)
        self._family, self._ledger = study.family, Ledger(out, study.name)
        self._prices = {name: price([taken]) for name, taken in behind.items()}
        # A shared server may hold runs from other folders, and one can pick among those too.
        entries = [(key, run.tags, run.settings) for key, run in earlier.items()]
        entries += [(run.key, self._tags(run), vars(run.settings)) for run in runs]
        self._ledger.declare(
            [(key, _declared(tags)) for key, tags, _ in entries],
            risks={
                Risk(tags["dataset"], tags["fingerprint"], settings["delta"], settings["delta_mc"])
                for _, tags, settings in entries
                if "delta_mc" in settings
            },
            optional={run.key for run in runs} - earlier.keys() if searched else set(),
            inherited=behind.values(),
        )
        self.choices = cache(self._ledger.choices)
        self.restated = [run for run in earlier.values() if run.status == "finished" and self._restate(run)]

    def is_settled(self, run: Run) -> bool:
        """Say whether the run is over for good: finished, or failed in a way that would happen again."""
        logged = self.logged.get(run.key)
        return logged is not None and logged.status != "running" and logged.tags.get("retry") != "true"

    def settle(self, run: Run, error: str | None = None) -> bool:
        """End the run if the store holds its end, or if `error` has kept it from that. Say whether it did."""
        outputs = self._outputs(run)
        failure = next((output.failure for output in outputs.values() if output.failure), None)
        cut_short = not failure and len(outputs) < len(run.keys)
        if cut_short and error is None:
            return False
        failure = error if cut_short else failure
        metrics = {"seconds": sum(output.seconds for output in outputs.values())}
        if not failure:
            metrics |= {name: value for output in outputs.values() for name, value in output.metrics.items()}
            metrics |= self._family.restate(metrics, self.choices(run.data.name, run.data.fingerprint))
        logged = self.logged.setdefault(run.key, Logged("", "running", 0, {}, {}, self._tags(run)))
        logged.status, logged.metrics = "failed" if failure else "finished", metrics
        logged.settings = {"dataset": run.data.name, **run.settings.model_dump()}
        logged.tags |= {"failure": (failure or "")[:1000], "retry": str(cut_short).lower()}
        return True

    def expect(self, more: Mapping[str, int]) -> None:
        """Note how many more runs a search will try on each data set."""

    def close(self, best: Sequence[Run]) -> None:
        """Note that the study is over, and which runs' weights are worth keeping."""

    def _outputs(self, run: Run) -> dict[str, Output]:
        """Return the run's stored stages, up to the first that is missing or failed."""
        outputs = {}
        for stage, key in zip(self._family.stages, run.keys, strict=True):
            if (output := self.store.get(key, arrays=False)) is None:
                break
            outputs[stage.name] = output
            if output.failure:
                break
        return outputs

    def _restate(self, logged: Logged) -> bool:
        choices, metrics = self.choices(logged.tags["dataset"], logged.tags["fingerprint"]), logged.metrics
        paid = metrics.get("runs_tried", math.inf) >= choices.runs
        paid = paid and metrics.get("priors_tried", math.inf) >= choices.priors
        if paid and metrics.get("confidence", 0) <= choices.confidence:
            return False
        metrics |= self._family.restate(metrics, choices)
        return True

    def _tags(self, run: Run) -> dict[str, str]:
        priors, runs = self._prices.get(run.data.name, (1, 1))
        return {
            "key": run.key,
            "dataset": run.data.name,
            "fingerprint": run.data.fingerprint,
            "scale": self.study.scale,
            "prior": run.prior or "",
            "priors_behind": str(priors),
            "runs_behind": str(runs),
            "revision": str(self._family.revision + run.data.numbered),
            "stages": " ".join(run.keys),
            "command": self.study.commands.get(run.data.name, ""),
        }


def _declared(tags: Mapping[str, str]) -> Declared:
    behind = int(tags["priors_behind"]), int(tags["runs_behind"])
    return Declared(tags["dataset"], tags["fingerprint"], tags["scale"], tags["prior"], *behind)
