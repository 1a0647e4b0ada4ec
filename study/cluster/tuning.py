"""One Tuner for a stream of tasks: Tune's searcher, scheduler and callback all defer to a Dispatcher."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.progress_reporter import TrialProgressCallback
from ray.tune.schedulers import FIFOScheduler

from boundlab.models.errors import InputError
from study.cluster.dispatch import Dispatcher
from study.cluster.trial import TaskTrial

_SECONDS_BETWEEN_CHECKS = 0.25


class _EndedError(Exception):
    """Leaves Tune's loop, and skips the snapshot and analysis of all trials with which it would end."""


class _Hooks(TrialProgressCallback):
    """What the driver's own functions raise is kept until the end of Tune's step, where it is not wrapped.

    It takes the place of its base class, which Tune would add, and which prints even when told to be quiet.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.raised: Exception | None = None
        self.controller: Any = None
        self._checked = 0.0

    def decide(self, trial: str, result: dict[str, Any]) -> bool:
        try:
            if "result" in result:
                goes_on = self.dispatcher.deliver(trial, result["result"].pop().content)
            else:
                if "worker" in result:
                    self.dispatcher.greet(trial, result["worker"].pop())
                goes_on = self.dispatcher.offer(trial)
        except Exception as error:
            self.raised, goes_on = error, False
        if not goes_on:
            self.dispatcher.forget(trial)
        return goes_on

    def on_trial_result(self, *_: Any, **__: Any) -> None:
        pass

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        pass

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        try:
            self.dispatcher.fail(trial.trial_id, Path(trial.error_file).read_text())
        except Exception as error:
            self.raised = error

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        if self.raised or self.dispatcher.ended:
            self.dispatcher.abandon()
            raise _EndedError
        if time.monotonic() - self._checked > _SECONDS_BETWEEN_CHECKS:
            self._checked = time.monotonic()
            try:
                self.dispatcher.end_hangs()
            except InputError as error:
                self.raised = error
            unwanted = self.dispatcher.unwanted()
            for trial in list(self.controller.get_live_trials()) if unwanted else []:
                if trial.trial_id in unwanted:
                    self.dispatcher.forget(trial.trial_id)
                    self.controller.stop_trial(trial)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its parts for a restore that we never ask for


class _Searcher(tune.search.Searcher):
    def __init__(self, hooks: _Hooks) -> None:
        super().__init__()
        self._hooks = hooks

    def suggest(self, trial_id: str) -> dict[str, float] | None:
        return self._hooks.dispatcher.new_trial(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Scheduler(FIFOScheduler):
    def __init__(self, hooks: _Hooks) -> None:
        super().__init__()
        self._hooks = hooks

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._hooks.controller = tune_controller

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        return None  # Tune starts waiting trials anyway, and choosing would scan all past ones at every step

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        return self.CONTINUE if self._hooks.decide(trial.trial_id, result) else self.STOP


def run_trials(dispatcher: Dispatcher, storage: str) -> None:
    """Run trials until the dispatcher's stream has ended."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # the caller reports what was lost, in one line
    hooks = _Hooks(dispatcher)
    tuner = tune.Tuner(
        tune.with_resources(TaskTrial, lambda config: tune.PlacementGroupFactory([_bundle(config["gpu"])])),
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(hooks), scheduler=_Scheduler(hooks), num_samples=-1, reuse_actors=True
        ),
        run_config=tune.RunConfig(
            storage_path=storage,
            callbacks=[hooks],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    )
    with suppress(_EndedError):
        tuner.fit()
    if hooks.raised:
        raise hooks.raised


def _bundle(gpu: float) -> dict[str, float]:
    """A GPU's worker reserves no CPU, or the CPUs' workers could keep it from starting."""
    return {"GPU": gpu} if gpu else {"CPU": 1}
