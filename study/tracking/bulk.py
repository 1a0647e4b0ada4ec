"""A whole run into an SQLite store in one transaction, through MLflow's own tables.

Its client takes several, and builds an object for each value, which costs more than most runs' training.
"""

import math
import sys
import time
import uuid
from collections.abc import Sequence
from functools import cache
from typing import Any

from mlflow.store.tracking.dbmodels import models

from study.tracking.records import PREFIX, STATUSES, Logged, setting_text

_LARGEST = sys.float_info.max  # what MLflow keeps in place of infinity


def insert_run(
    client: Any, study: str, name: str, run: Logged, points: Sequence[tuple[str, int, float]]
) -> None:
    """Store a run with its (name, step, value) points, whose steps rise, and give it its id."""
    identifier, now = uuid.uuid4().hex, int(1000 * time.time())
    tags = {PREFIX + key: value for key, value in run.tags.items()} | {"mlflow.runName": name}
    history = [
        {"key": key, "step": step, "timestamp": now, "is_nan": math.isnan(value), "value": _finite(value)}
        for key, step, value in points
    ]
    rows: dict[Any, list[dict[str, Any]]] = {
        models.SqlRun: [
            {
                "name": name,
                "experiment_id": int(study),
                "status": STATUSES[run.status],
                "source_type": "UNKNOWN",
            }
            | {"start_time": now, "end_time": now, "lifecycle_stage": "active", "user_id": "unknown"}
            | {"artifact_uri": f"{_location(client, study)}/{identifier}/artifacts"}
        ],
        models.SqlTag: [{"key": key, "value": value} for key, value in tags.items()],
        models.SqlParam: [{"key": key, "value": setting_text(value)} for key, value in run.settings.items()],
        models.SqlMetric: history,
        models.SqlLatestMetric: list({point["key"]: point for point in history}.values()),
    }
    with client._tracking_client.store.engine.begin() as store:
        for table, values in rows.items():
            store.execute(table.__table__.insert(), [row | {"run_uuid": identifier} for row in values])
    run.id, run.started = identifier, now


@cache
def _location(client: Any, study: str) -> str:
    return client.get_experiment(study).artifact_location


def _finite(value: float) -> float:
    return 0.0 if math.isnan(value) else max(-_LARGEST, min(float(value), _LARGEST))
