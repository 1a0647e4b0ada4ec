"""The progress bar, on standard error. Where that is no terminal, a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from study.engine.runner import Progression

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress_bar() -> Iterator[Callable[[Progression], None]]:
    """Give the function that shows how far a study has come. The bar appears when that is first called."""
    console, printed = Console(stderr=True), time.monotonic()
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=console, refresh_per_second=1)
    task = bar.add_task("", total=1)

    def show(now: Progression) -> None:
        nonlocal printed
        finished = now.settled == now.runs
        if console.is_terminal or console.is_jupyter:
            bar.update(
                task, completed=1 if finished else now.done / max(now.work, 1e-9), description=str(now)
            )
            bar.start()
        elif finished or time.monotonic() - printed > _SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            console.print(str(now), highlight=False)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
