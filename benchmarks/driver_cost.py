"""The driver's CPU time for each run and each trial: python benchmarks/driver_cost.py

Every run is given the real stages of one E1 run, with MNIST's 89,610 weights, so that nothing is trained.
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from study.cluster import Task, connect
from study.config.study_file import Study, read_study_file
from study.data.sources import Sources
from study.engine.batch_queue import BatchQueue
from study.engine.logger import StudyLog
from study.engine.plan import Batch, plan_runs
from study.engine.run_table import RunTable
from study.engine.runner import Runner
from study.engine.worker import work

SEEDS, SAMPLE, TRIALS, WEIGHTS = 116, 200, 1000, 89_610


@contextmanager
def timed(what: str, count: int) -> Iterator[None]:
    started = time.process_time()
    yield
    print(f"{what}: {1000 * (time.process_time() - started) / count:.2f} ms each, of {count:,}", flush=True)


def main(out: Path) -> None:
    dataset = Sources().load("digits")
    study = Study(*read_study_file("e1"), overrides={"seed": list(range(SEEDS))})
    with timed("plan, declare and batch a run", SEEDS * 864):
        runs = plan_runs(study, dataset.description, study.expand("digits"))
        run_table = RunTable(study, runs, out / "head").open()
        BatchQueue(study.family, run_table.store).add(
            list(Runner(run_table).waiting.values()), workers=100, gpu=True
        )
    print(f"memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")

    outputs = work(study.family, Batch((runs[0],), range(3), 0), dataset, {}, "cpu").outputs
    stages, runs = [outputs[key] for key in runs[0].keys], runs[:: 5 * SEEDS][:SAMPLE]
    stages[1].arrays = {name: np.ones(WEIGHTS, "float32") for name in ("mean", "scale")}
    record = RunTable(study, runs, out / "head", StudyLog(out / "head")).open()
    for run in runs:
        run_table.store.put(run.keys[0], stages[0])
    with timed("store and rank a run", len(runs)):
        for run in runs:
            for key, output in zip(run.keys[1:], stages[1:], strict=True):
                run_table.store.put(key, output)
            run_table.settle(run)
    with timed("log a run to MLflow", len(runs)):
        for run in runs:
            record.settle(run)
    sizes = [sum(run_table.store.path(key).stat().st_size for key in runs[0].keys[1:])]
    sizes += [(out / "head" / "mlflow.db").stat().st_size / len(runs)]
    print("a run's stages: {:,.0f} bytes; in MLflow: {:,.0f} bytes".format(*sizes))

    with connect(None) as cluster:
        todo = [Task("builtins:len")] * TRIALS
        with timed("a trial", TRIALS):
            cluster.run(lambda gpu: todo.pop() if todo else None, lambda task, result: None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
