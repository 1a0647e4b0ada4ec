"""The driver of test_stream.py, and its workers' functions. It prints what came back, as JSON."""

import json
import logging
import os
import sys
from pathlib import Path

import numpy as np

from study.cluster import Lost, Task, connect


def place(numbers, device):
    import ray

    return {"pid": os.getpid(), "sum": int(numbers.sum()), "gpus": len(ray.get_gpu_ids())}


def meet(folder, device):
    """Return only when two workers are in here at once."""
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < 2:
        pass
    return place(np.zeros(1), device)


def bulk(device):
    return "x" * 1_000_000


def spin(device):
    while True:
        pass


def die(folder, device):
    (folder / str(os.getpid())).touch()
    os._exit(1)


def main(folder):
    from ray.cluster_utils import Cluster

    for name in ("met", "died"):
        (folder / name).mkdir()
    nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    results, lengths = {}, []
    controller = logging.getLogger("ray.tune.execution.tune_controller")
    controller.setLevel(logging.DEBUG)
    controller.addFilter(lambda record: lengths.append(len(record.getMessage())))  # and None drops it
    with connect(nodes.address, gpus_per_trial=0.5) as cluster:
        numbers = cluster.share(np.arange(1000))
        # A round starts when the one before is over, so that workers wait in between.
        rounds = [
            {"on a cpu": Task("driver:place", (numbers,)), "bulk": Task("driver:bulk")},
            "a node with a gpu joins",
            {f"meet {n}": Task("driver:meet", (folder / "met",), gpu=True) for n in range(2)},
            *({f"warm {n}": Task("driver:place", (numbers,))} for n in range(10)),
            {
                "raise": Task("driver:place", (None,)),
                "spin": Task("driver:spin", limit=1),
                "die": Task("driver:die", (folder / "died",), attempts=2),
            },
        ]
        todo, out = {}, {}

        def next_task(gpu):
            if not (todo or out) and rounds:
                todo.update(rounds.pop(0))
            if not todo:
                return None
            name, task = todo.popitem()
            out[task] = name
            return task

        def receive(task, result):
            results[out.pop(task)] = result.reason if isinstance(result, Lost) else result
            if rounds and isinstance(rounds[0], str):
                rounds.pop(0)
                nodes.add_node(num_cpus=2, num_gpus=1)
                while not cluster.capacity().gpu:
                    pass
                results["cluster"] = str(cluster)

        cluster.run(next_task, receive)
        print(json.dumps(results | {"longest message": max(lengths)}), flush=True)
    nodes.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
