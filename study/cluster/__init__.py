"""Running tasks as Ray Tune trials, on a cluster or on this machine. Ray is imported late, and only here.

    with connect(find_cluster()) as cluster:
        table = cluster.share(dataset)
        todo = [Task("package.module:fit", (table, seed)) for seed in range(8)]
        cluster.run(lambda gpu: todo.pop() if todo else None, receive)

A worker calls `function(*arguments, device)`, where device is "cpu" or "cuda", with one torch thread. A
handle from `share` that stands directly in `arguments` is replaced by its object, whose arrays are read-only.

`cluster.run(next_task, receive)` is one Tuner, whose workers stay warm until it returns. Both functions are
called on the driver, in the calling thread, and what they raise ends the run and is raised again.

- `next_task(gpu)` is called whenever a worker is free, again and again while one is. It returns a Task, or
  None for "nothing now". `gpu` says whether that worker has one, and a task for the other kind waits its
  turn. The run ends when neither kind gets a task and none is out.
- `receive(task, result)` is called exactly once for each task, with the function's value or a `Lost`. Tasks
  compare by identity, so they can be the keys of a dict.

`cluster.workers` says how many tasks run at once on CPUs, and follows the nodes that join and leave.
"""

from study.cluster.finding import find_cluster
from study.cluster.session import Cluster, connect, hang_seconds, usable_cpus
from study.cluster.task import Lost, Task

__all__ = ["Cluster", "Lost", "Task", "connect", "find_cluster", "hang_seconds", "usable_cpus"]
