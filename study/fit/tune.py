"""From a table and an estimator to a tuned model: what `boundlab tune` and `CertifiedSearchCV` both call."""

import logging
import time
from collections.abc import Callable
from functools import partial

from boundlab.models.bundle import SUMMARY, Bundle
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.estimator import storable
from boundlab.models.ledger import Attempts
from boundlab.models.results import Result
from boundlab.models.steps import SearchError, content_key
from boundlab.models.tabular.splits import Cut
from boundlab.models.threads import threads_for
from boundlab.models.tuning import folds
from boundlab.models.tuning.procedure import LEAST_ROWS, Procedure, Tuned, Tuning
from boundlab.models.tuning.race import Race
from study.bundles.base import describe_data
from study.cluster import hang_seconds, usable_cpus
from study.cluster.session import IN_PROCESS, RAY_START_SECONDS
from study.data.dataset import Dataset
from study.engine.searching import run_search
from study.errors import InputError
from study.fit.options import TuneOptions
from study.fit.searched import discard, recorded, unfinished_folder
from study.remote.client import search_on
from study.remote.discovery import locate
from study.remote.link import Head
from study.tracking.logger import CommandLog
from study.tracking.records import TrialRecord

_log = logging.getLogger(__name__)

_MANY_CELLS = 5_000_000  # for which no fit is spent on finding out whether Ray pays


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
    attempts = Attempts(chosen.runs, dataset.inputs, dataset.target)
    procedure.check_coverage(attempts.foresee(request))
    folder = unfinished_folder(chosen.runs, chosen.out, request)
    attempts.check_writable()
    place, log = (
        locate(chosen.cluster, folder),
        CommandLog("tune", chosen.runs, data, chosen.seed, chosen.command),
    )

    def report(trial: TrialRecord) -> None:
        log.trial(trial)
        show(trial)

    try:
        if isinstance(place, Head):
            search_on(place, race.run, code, folder)
            place = IN_PROCESS  # which finds every fit in the folder
        elif not (place or chosen.cluster or _pays_for_ray(race, dataset.inputs.size)):
            place = IN_PROCESS
        trials = run_search(race.run, place, folder, code, report)
    except SearchError as error:
        discard(folder)  # or its failures would be found again
        raise InputError(f"{str(error).rstrip('.')}. Correct the estimator or the space.") from None
    finally:
        folds.prepared.clear()
    _log.info("Refitting the best trial, and scoring the held-out rows.")
    with threads_for(0):
        tuned = procedure.certify(race, trials, lambda model: attempts.enter(request, model))
    summary, about = tuned.summary, describe_data(dataset)
    summary |= {"dataset": data.name, "seed": chosen.seed, "target": dataset.target.name}
    summary |= {"warnings": [*dataset.warnings, *summary["warnings"]], "seconds": time.monotonic() - started}
    bare = Bundle("tuned", {SUMMARY: summary, "data.json": about | tuned.data})
    result = recorded(partial(tuned.bundle, about), bare, log, chosen.out)
    discard(folder)
    return tuned, result


def _pays_for_ray(race: Race, cells: int) -> bool:
    """Say whether the other cores would save more time than Ray takes to start."""
    if (saved := 1 - 1 / usable_cpus()) and cells > _MANY_CELLS:
        return True
    return saved > 0 and saved * run_search(race.forecast, quiet=True) > RAY_START_SECONDS
