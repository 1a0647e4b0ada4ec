"""An MLflow server, read through MLflow's client, which knows how to log in to it."""

import math
import os
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from study.families.stages import Curves
from study.tracking.client import Tracker, pages, reaching, tracking_uri
from study.tracking.records import PREFIX, Experiment, Logged, logged_of

_PAGE = 2000  # runs
_WHOLE_EVERY = 300  # seconds; only a whole read notices a deleted run, or a writer whose clock is behind


class Server(Tracker):
    """A reader that asks only for the runs that have ended, or been restated, since it last asked."""

    def __init__(self, out: Path) -> None:
        self._known: dict[str, tuple[float, int, dict[str, Logged]]] = {}
        address = urlsplit(tracking_uri(out))
        self._absent = address.scheme in ("", "file") and not os.path.isdir(unquote(address.path))  # noqa: PTH112
        if not self._absent:  # the client would create that folder
            super().__init__(out)

    def studies(self) -> list[Experiment]:
        return [] if self._absent else super().studies()

    def ended(self, study: Experiment) -> Mapping[str, Logged]:
        """As `Database.ended`."""
        read_at, last_end, before = self._known.get(study.id, (-math.inf, 0, {}))
        if time.monotonic() - read_at > _WHOLE_EVERY:
            read_at, runs, questions = time.monotonic(), {}, [""]
        else:
            runs, questions = dict(before), [*_restated(before), f"attributes.end_time >= {last_end}"]
        with reaching(self._out):
            for question in questions:
                # Oldest first, so that a run which starts meanwhile does not shift the pages.
                order = ["attributes.start_time ASC"]
                for run in pages(
                    self._client.search_runs, [study.id], question, max_results=_PAGE, order_by=order
                ):
                    if f"{PREFIX}key" in run.data.tags and (logged := logged_of(run)).status != "running":
                        runs[logged.id], last_end = logged, max(last_end, run.info.end_time or 0)
        runs = before if runs == before else runs
        self._known[study.id] = read_at, last_end, runs
        return runs

    def curves(self, run_id: str) -> Curves:
        with reaching(self._out):
            names = sorted(name for name in self._client.get_run(run_id).data.metrics if "/" in name)
            return {
                name: sorted(
                    (point.step, point.value) for point in self._client.get_metric_history(run_id, name)
                )
                for name in names
            }


def _restated(runs: Mapping[str, Logged]) -> list[str]:
    """Word, for each data set, a search for the runs that now pay for more than some known run does."""
    prices: dict[str, float] = {}
    for run in runs.values():
        if "runs_tried" in run.metrics and (data := run.tags.get("fingerprint", "")).isalnum():
            prices[data] = min(prices.get(data, math.inf), run.metrics["runs_tried"])
    return [
        f"tags.`{PREFIX}fingerprint` = '{data}' and metrics.runs_tried > {price:.0f}"
        for data, price in prices.items()
    ]
