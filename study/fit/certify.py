"""One run of `boundlab certify`, from a checked table to a bundle on disk."""

import logging
import time
from collections.abc import Callable
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from boundlab.models.bundle import Bundle
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.budget import TimeBudget
from boundlab.models.ensemble.executor import Call, Executor, Steps, T
from boundlab.models.ensemble.fixed import FixedProcedure
from boundlab.models.ensemble.procedure import Options, Procedure
from boundlab.models.ensemble.search import SearchError, Trial
from boundlab.models.pnn.own_module import ModelError
from study.bundles.base import describe_classes, labels_of
from study.bundles.folder import save
from study.cluster import Cluster, Lost, Task, connect, find_cluster
from study.cluster.finding import is_node_of
from study.cluster.in_process import in_process
from study.data.dataset import Dataset
from study.errors import InputError
from study.families.settings import digest
from study.fit.checkpoint import Checkpoint, content_of
from study.fit.options import CertifyOptions
from study.fit.result_logger import ResultLog
from study.fit.sampler import TreeParzen

_log = logging.getLogger(__name__)

_FEW_CELLS = 10_000  # The whole search of so small a table takes about as long as the start of Ray.


def certify_table(
    dataset: Dataset,
    chosen: CertifyOptions,
    model: Callable[..., Any] | None,
    asked: ClaimOptions | None = None,
) -> Bundle:
    """Search, certify, and write and return the bundle.

    With claims that are `asked` for, the model is fixed.
    """
    started, checkpoint = time.monotonic(), Checkpoint(dataset, chosen, asked)
    budget = TimeBudget(chosen.minutes, chosen.trials, checkpoint.clock)
    data, address = dataset.description, find_cluster()
    if address and not is_node_of(address):
        raise InputError(
            f"this machine is not a node of the Ray cluster at {address}. Run the command on one that is, or "
            "set RAY_ADDRESS=local."
        )
    options = Options(
        chosen.confidence,
        chosen.seed,
        chosen.test_fraction,
        data.test_rows,
        data.image_shape,
        model,
        dataset.reading,
    )
    # The workers have the cores, and rounding must not depend on how many there are.
    torch.set_num_threads(1)
    threadpool_limits(1)
    try:
        given = dataset.inputs, *labels_of(dataset), options
        procedure = FixedProcedure(*given, asked) if asked else Procedure(*given)
        log = ResultLog("certify", chosen.runs, data, chosen.seed, chosen.command, checkpoint.search)

        def report(trial: Trial) -> None:
            outcome = f"failed: {trial.failure}" if trial.failure else f"validation error {trial.error:.2%}"
            _log.info(f"Trial {trial.number + 1}, {trial.recipe.kind}: {outcome}")
            log.trial(trial)

        slight = chosen.trials == 1 or data.rows * procedure.preprocessing.width < _FEW_CELLS
        with (in_process if slight and not (address or model) else connect)(address, 1) as cluster:
            _log.info(f"Searching on {cluster}.")
            executor = _Trials(cluster, checkpoint)
            prior = executor.run(procedure.learn_prior(budget, executor, TreeParzen, report))
    except (ModelError, SearchError) as error:
        advice = (
            f"Correct --model {chosen.model}" if model else "Check the table, and that there is enough memory"
        )
        raise InputError(f"no classifier could be learnt: {error}. {advice}.") from None
    _log.info("Scoring the held-out rows." if asked else "Learning the posterior, and certifying it.")
    bundle = procedure.certify(prior).bundle(describe_classes(dataset))
    summary = bundle.summary
    summary |= {
        "dataset": data.name,
        "seed": chosen.seed,
        "status": "finished",
        "target": dataset.target.name,
    }
    summary |= {"warnings": [*dataset.warnings, *summary["warnings"]], "seconds": time.monotonic() - started}
    log.result(bundle)
    save(bundle, chosen.out)
    checkpoint.discard()
    return bundle


class _Trials(Executor):
    """Runs each job as a Tune trial, unless the checkpoint has its result."""

    def __init__(self, cluster: Cluster, checkpoint: Checkpoint) -> None:
        super().__init__()
        self._cluster, self._checkpoint = cluster, checkpoint
        self._contents: list[tuple[object, str]] = []  # of each handle

    @property
    def workers(self) -> int:
        return self._cluster.workers

    def share(self, value: Any) -> Any:
        self._contents.append((self._cluster.share(value), content_of(value)))
        return self._contents[-1][0]

    def run(self, procedure: Steps[T]) -> T:
        jobs: dict[Task, Call] = {}

        def next_task() -> Task | None:
            while job := self._next_job(procedure):
                if (kept := self._checkpoint.get(self._key(job))) is None:
                    task = Task(f"{job.function.__module__}:{job.function.__name__}", job.arguments)
                    jobs[task] = job
                    return task
                job.finish(kept)
            return None

        def receive(task: Task, result: Any) -> None:
            job = jobs.pop(task)
            if isinstance(result, Lost):
                job.finish(failure=result.reason)
            else:
                self._checkpoint.put(self._key(job), result)
                job.finish(result)

        self._cluster.run(next_task, receive)
        return self._outcome

    def _key(self, job: Call) -> str:
        contents = {id(handle): content for handle, content in self._contents}
        return digest(job.function.__name__, [contents.get(id(a)) or repr(a) for a in job.arguments])
