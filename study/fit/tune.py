"""From a table and an estimator to a tuned model: what `boundlab tune` and `CertifiedSearchCV` both call."""

import logging
import time
from collections.abc import Callable
from functools import partial

from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError
from boundlab.models.estimator import storable
from boundlab.models.results import Result
from boundlab.models.steps import SearchError, content_key
from boundlab.models.tabular.splits import Cut
from boundlab.models.threads import threads_for
from boundlab.models.tuning import folds
from boundlab.models.tuning.procedure import LEAST_ROWS, Procedure, Tuned, Tuning
from boundlab.models.tuning.race import Race
from study.bundles.base import describe_data
from study.cluster import hang_seconds, usable_cpus
from study.cluster.nearby import PROCESSES
from study.cluster.session import IN_PROCESS, RAY_START_SECONDS
from study.data.dataset import Dataset
from study.engine.searching import run_search
from study.fit.options import TuneOptions
from study.fit.searched import SearchCommand
from study.tracking.records import TrialRecord

_log = logging.getLogger(__name__)

_MANY_CELLS = 5_000_000  # for which no fit is spent on finding out whether Ray pays
_PROCESS_START_SECONDS = 2


def tune_table(
    dataset: Dataset,
    tuning: Tuning,
    chosen: TuneOptions,
    asked: ClaimOptions,
    show: Callable[[TrialRecord], object] = lambda trial: None,
) -> tuple[Tuned, Result]:
    """Search, pay for the attempt, score the held-out rows, and write what `chosen` names a place for."""
    started, data, code = time.monotonic(), dataset.description, chosen.code
    chosen.learning_rows(data, LEAST_ROWS, "a search")
    if chosen.out:
        storable(tuning.estimator)
    cut = Cut(chosen.seed, 0, chosen.test_fraction, data.test_rows)
    key = content_key(data.fingerprint, dataset.reading, code and code.key)
    procedure = Procedure(dataset.inputs, dataset.target, dataset.reading, tuning, asked, cut, key)
    if procedure.sampling.reading != "independent":
        _log.info(" ".join(procedure.sampling.sentences()))
    minutes = chosen.minutes if chosen.by_clock else None
    race = Race(procedure.work, procedure.name, chosen.trials, minutes, hang_seconds())
    request = content_key("tune", procedure.work.key, chosen.trials, minutes, asked, tuning.coverage, cut)
    command = SearchCommand("tune", dataset, chosen, request, started)
    procedure.check_coverage(command.attempts.foresee(request))
    try:
        trials = command.run(race.run, code, partial(_quickest_place, race, dataset.inputs.size), show)
    except SearchError as error:
        command.discard()
        raise InputError(f"{str(error).rstrip('.')}. Correct the estimator or the space.") from None
    finally:
        folds.prepared.clear()
    _log.info("Refitting the best trial, and scoring the held-out rows.")
    with threads_for(0):
        tuned = procedure.certify(race, trials, partial(command.attempts.enter, request))
    about = describe_data(dataset)
    return tuned, command.finish("tuned", tuned.summary, about | tuned.data, partial(tuned.bundle, about))


def _quickest_place(race: Race, cells: int) -> str | None:
    """Use the other cores if that saves more than starting them costs, and Ray if its start hardly shows."""
    if not (saved := 1 - 1 / usable_cpus()):
        return IN_PROCESS
    if cells > _MANY_CELLS or (seconds := run_search(race.forecast, quiet=True)) > 10 * RAY_START_SECONDS:
        return None
    return PROCESSES if saved * seconds > _PROCESS_START_SECONDS else IN_PROCESS
