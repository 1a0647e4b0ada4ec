"""How a study's runs stand at the current price of choosing, worked out from stored stages and the ledger."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Self

from study.code.reference import Code
from study.config.own_metrics import own_metrics
from study.config.study_file import Study
from study.engine.plan import Run
from study.families import Output
from study.families.stages import DEVICE_NOTE, Metrics
from study.storage.ledger import Declared, Inheritance, Ledger, Risk, price
from study.storage.stage_cache import StageCache
from study.tracking.records import Logged


class Listener:
    """Keeps a record of a run table: MLflow, or a remote head's journal. This one keeps none."""

    def earlier(self, study: Study) -> Mapping[str, Logged]:
        """Return the runs on record, by key."""
        return {}

    def opened(self, table: "RunTable") -> None:
        """The runs are declared, and the earlier ones restated."""

    def expect(self, more: Mapping[str, int]) -> None:
        """A search will try this many more runs on each data set."""

    def settled(self, run: Run, error: str | None) -> None:
        """A run has ended."""

    def closed(self, best: Sequence[Run]) -> None:
        """The study is over, and these runs' weights are worth keeping."""


class RunTable:
    """A study's `runs`, and by key those that have ended, in `logged`."""

    def __init__(
        self, study: Study, runs: Sequence[Run], out: Path, listener: Listener | None = None
    ) -> None:
        self.study, self.runs, self.listener = study, runs, listener or Listener()
        self.family, self.store, self.ledger = study.family, StageCache(out), Ledger(out, study.name)
        self.logged: dict[str, Logged] = {}
        self.rungs: dict[str, list[tuple[str, float]]] = {}  # those that each run reached, with its scores
        self.choices = cache(self.ledger.choices)

    def open(self, behind: Mapping[str, Inheritance] | None = None, *, searched: bool = False) -> Self:
        """Declare the runs, and restate the earlier ones. A search means to try only some of the runs."""
        behind, earlier = behind or {}, self.listener.earlier(self.study)
        self.logged, self.searched = dict(earlier), searched
        self._prices = {name: price([taken]) for name, taken in behind.items()}
        # A shared server may hold runs from other folders, and one can pick among those too.
        entries = [(key, run.tags, run.settings) for key, run in earlier.items()]
        entries += [(run.key, self.tags(run), vars(run.settings)) for run in self.runs]
        self.ledger.declare(
            [(key, _declared(tags)) for key, tags, _ in entries],
            risks={
                Risk(tags["dataset"], tags["fingerprint"], *deltas)
                for _, tags, settings in entries
                if (deltas := self.family.deltas(settings))
            },
            optional={run.key for run in self.runs} - earlier.keys() if searched else set(),
            inherited=behind.values(),
        )
        finished = [(run, dict(run.tags)) for run in earlier.values() if run.status == "finished"]
        self.restated = [
            (run, new) for run, tags in finished if (new := self._restate(run)) or run.tags != tags
        ]
        self.listener.opened(self)
        return self

    def is_settled(self, run: Run) -> bool:
        """Say whether the run is over for good: finished, or failed in a way that would happen again."""
        logged = self.logged.get(run.key)
        return (
            logged is not None
            and logged.status in ("finished", "failed")
            and logged.tags.get("retry") != "true"
        )

    def settle(self, run: Run, error: str | None = None) -> bool:
        """End the run if the store holds its end, or if `error` has kept it from that. Say whether it did."""
        outputs = self.outputs(run)
        failure = next((output.failure for output in outputs.values() if output.failure), None)
        cut_short = not failure and len(outputs) < len(run.keys)
        if cut_short and error is None:
            return False
        failure = error if cut_short else failure
        if run.rehearses:
            return True
        if run.pause and (not failure or self.is_settled(run) or self.status(run) == "pruned"):
            return True  # A rung is no result, and takes none away.
        metrics = {"seconds": sum(output.seconds for output in outputs.values())}
        tags = {"retry": str(cut_short).lower()}
        if not failure:
            found = {name: value for output in outputs.values() for name, value in output.metrics.items()}
            found |= metrics | self.family.restate(found, self.choices(run.data.name, run.data.fingerprint))
            own, trouble = own_metrics(
                self.study, {"dataset": run.data.name, **run.settings.columns()}, found
            )
            metrics, tags = found | own, tags | self._own_tags(own, trouble)
        reason, _, trace = (failure or "").partition("\n")
        tags |= {"failure": reason[:1000]}
        if trace or (run.key in self.logged and self.logged[run.key].tags.get("traceback")):
            tags["traceback"] = trace[-5000:]
        self._log(run, "failed" if failure else "finished", metrics, tags | _effort(outputs), error)
        return True

    def rung_score(self, run: Run) -> float | None:
        """Return the score of a run up to a rung, unless it failed."""
        output = self.store.get(run.keys[-1], arrays=False)
        return output.metrics.get("rung_score") if output else None

    def reached(self, run: Run, rung: str, score: float) -> None:
        """Note a run's score at a rung, to be recorded when it ends."""
        self.rungs.setdefault(run.key, []).append((rung, score))

    def prune(self, run: Run, step: int) -> None:
        """End a run at a rung, unless it has got as far before."""
        before = self.logged[run.key].metrics.get("rung", 0) if self.status(run) == "pruned" else -1
        if before < step and self.status(run) != "finished":
            outputs = self.outputs(run)
            metrics = {"seconds": sum(output.seconds for output in outputs.values()), "rung": step}
            self._log(run, "pruned", metrics, {"failure": "", "retry": "false"} | _effort(outputs), None)

    def status(self, run: Run) -> str | None:
        """Return how a run has ended, if it has."""
        return self.logged[run.key].status if run.key in self.logged else None

    def _log(self, run: Run, status: str, metrics: Metrics, tags: dict[str, str], error: str | None) -> None:
        logged = self.logged.setdefault(run.key, Logged("", "running", 0, {}, {}, self.tags(run)))
        logged.status, logged.metrics = status, metrics
        logged.settings = {"dataset": run.data.name, **run.settings.columns()}
        logged.tags |= tags | ({"rungs": json.dumps(self.rungs[run.key])} if run.key in self.rungs else {})
        self.listener.settled(run, error)

    def _own_tags(self, names: Iterable[str], trouble: str) -> dict[str, str]:
        if not (code := self.study.metrics):
            return {}
        return {"own_metrics": json.dumps(list(names)), "metrics_code": code.key, "own_trouble": trouble}

    def outputs(self, run: Run) -> dict[str, Output]:
        """Return the run's stored stages, up to the first that is missing or failed."""
        outputs = {}
        for stage, key in zip(self.family.stages, run.keys, strict=False):
            if (output := self.store.get(key, arrays=False)) is None:
                break
            outputs[stage.name] = output
            if output.failure:
                break
        return outputs

    def _restate(self, logged: Logged) -> Metrics:
        """Bring a finished run up to the price and the user's metrics of today. Return what that changes."""
        choices, code = self.choices(logged.tags["dataset"], logged.tags["fingerprint"]), self.study.metrics
        paid = self.family.has_paid(logged.metrics, choices)
        changes = {} if paid else self.family.restate(logged.metrics, choices)
        if code and (changes or logged.tags.get("metrics_code") != code.key):
            former = json.loads(logged.tags.get("own_metrics", "[]"))
            given = {name: value for name, value in logged.metrics.items() if name not in former} | changes
            own, trouble = own_metrics(self.study, logged.settings, given)
            changes |= dict.fromkeys(former, math.nan) | own
            logged.tags |= self._own_tags(dict.fromkeys([*former, *own]), trouble)
        logged.metrics |= changes
        return changes

    def tags(self, run: Run) -> dict[str, str]:
        """Return what is recorded of a run before it has a result."""
        family = self.study.family_name
        code = run.settings.code | ({"family": family} if isinstance(family, Code) else {})
        priors, runs = self._prices.get(run.data.name, (1, 1))
        return {
            "key": run.key,
            "dataset": run.data.name,
            "fingerprint": run.data.fingerprint,
            "scale": self.study.scale,
            "prior": run.prior or "",
            "priors_behind": str(priors),
            "runs_behind": str(runs),
            "revision": str(self.family.revision + run.data.numbered + run.data.worded),
            "stages": " ".join(run.whole or run.keys),
            "command": self.study.commands.get(run.data.name, ""),
            **({"axes": json.dumps(run.data.axes)} if run.data.axes else {}),
            **({"code": " ".join(f"{n}={c.key[:8]}" for n, c in code.items())} if code else {}),
        }


def _effort(outputs: Mapping[str, Output]) -> dict[str, str]:
    """Say how long the stages took, and on which devices. Those of early releases do not say where."""
    devices = dict.fromkeys(output.notes.get(DEVICE_NOTE, "unknown") for output in outputs.values())
    seconds = (f"{output.seconds:.4g}" for output in outputs.values())
    return {"stage_seconds": " ".join(seconds), "device": ", ".join(devices)}


def _declared(tags: Mapping[str, str]) -> Declared:
    behind = int(tags["priors_behind"]), int(tags["runs_behind"])
    return Declared(tags["dataset"], tags["fingerprint"], tags["scale"], tags["prior"], *behind)
