"""Getting a finished run's stages back, after they were deleted or damaged."""

import logging
import math
import tempfile
from contextlib import suppress
from pathlib import Path

from boundlab.models.errors import InputError
from boundlab.models.files import write_whole
from study.cluster.nearby import in_process
from study.data.dataset import Dataset
from study.engine.plan import Batch, Run
from study.engine.worker import work
from study.families import Choices, Family, Output
from study.families.settings import Settings
from study.storage.output_dir import writing_to
from study.storage.stage_cache import StageCache
from study.tracking.client import StoreError, Tracker
from study.tracking.records import Logged

_log = logging.getLogger(__name__)


def stages_of(
    family: Family, logged: Logged, settings: Settings, dataset: Dataset, out: Path
) -> dict[str, Output]:
    """Return a run's outputs by stage: from the store, from its artifacts, or else computed again."""
    store, names = StageCache(out), [stage.name for stage in family.stages]
    keys = dict(zip(names, logged.tags["stages"].split(), strict=True))
    if logged.tags.get("weights") and (lost := [name for name, key in keys.items() if key not in store]):
        with suppress(StoreError, OSError), tempfile.TemporaryDirectory() as folder:
            Tracker(out).fetch(logged, Path(folder))
            for name in lost:
                write_whole(store.path(keys[name]), Path(folder, f"{name}.safetensors").read_bytes())
    outputs = {}
    for name, key in keys.items():
        if (output := store.get(key)) is None:
            _log.warning(f"The {name} stage of run {logged.id} is not in {out}, so it is computed again.")
            break
        outputs[key] = output
    else:
        return dict(zip(names, outputs.values(), strict=True))
    # The later stages too, since their metrics are what shows that this is the model on record.
    run = Run(logged.tags["key"], dataset.description, settings, tuple(keys.values()), None)
    with in_process(gpus_per_trial=0):
        delivery = work(family, Batch((run,), range(len(keys)), 0), dataset, outputs, "cpu")
    outputs |= delivery.outputs
    failure = delivery.error or next((each.failure for each in outputs.values() if each.failure), None)
    if reason := failure or _difference(family, logged, outputs):
        raise InputError(
            f"run {logged.id} does not come out as it was recorded: {reason.splitlines()[0]}. Restore "
            f"{out / 'stages'}, or use the code and the kind of processor that first ran it."
        )
    with writing_to(out):
        for key, output in delivery.outputs.items():
            if key not in store:
                store.put(key, output)
    return dict(zip(names, outputs.values(), strict=True))


def _difference(family: Family, logged: Logged, outputs: dict[str, Output]) -> str | None:
    """Name a metric that is not as recorded. Times may differ, and so may what pays for choosing."""
    found = {name: value for output in outputs.values() for name, value in output.metrics.items()}
    restated = family.restate(found, Choices())
    for name, now in found.items():
        then = logged.metrics.get(name, now)
        if name in restated or "seconds" in name or not (math.isfinite(now) or abs(then) < 1e300):
            continue
        if not math.isclose(now, then, rel_tol=1e-9, abs_tol=1e-12):
            return f"its {name} is {now:.10g}, and was {then:.10g}"
    return None
