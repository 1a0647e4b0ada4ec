"""From a table to a certified classifier: what `boundlab certify` and `CertifiedClassifier` both call."""

import logging
import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from boundlab.models.bundle import Bundle
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.certified import Certified
from boundlab.models.ensemble.fixed import procedure_for
from boundlab.models.ensemble.procedure import LearntPrior, Options, Procedure
from boundlab.models.ledger import Attempts
from boundlab.models.pnn.own_module import ModelError
from boundlab.models.steps import SearchError, content_key
from boundlab.models.threads import threads_for
from study.bundles.base import describe_classes, labels_of
from study.bundles.folder import save
from study.cluster.session import IN_PROCESS
from study.code.reference import Code
from study.data.dataset import Dataset
from study.engine.searching import run_search
from study.errors import InputError
from study.families.settings import key_of
from study.fit.options import CertifyOptions
from study.remote.client import search_on
from study.remote.discovery import locate
from study.remote.link import Head
from study.storage.output_dir import check_format
from study.tracking.logger import CommandLog

_log = logging.getLogger(__name__)

_FEW_CELLS = 10_000  # The whole search of so small a table takes about as long as the start of Ray.


def certify_table(dataset: Dataset, chosen: CertifyOptions, asked: ClaimOptions) -> tuple[Certified, Bundle]:
    """Search, pay for the attempt, score the held-out rows, and write what `chosen` names a place for."""
    started, data = time.monotonic(), dataset.description
    code = chosen.model if isinstance(chosen.model, Code) else None
    wanted = replace(chosen, out=None, runs=None, cluster=None, command="", model=key_of(chosen.model))
    request = content_key(data.fingerprint, data.image_shape, data.test_rows, dataset.reading, asked, wanted)
    folder = None
    if chosen.runs:
        check_format(chosen.runs)
        folder = chosen.runs / "unfinished" / content_key(request, chosen.out and chosen.out.resolve())
    # With `trials`, rounding must not depend on the number of cores.
    cells = 0 if chosen.trials else dataset.inputs.size
    place = locate(chosen.cluster, folder)
    attempts = Attempts(chosen.runs, dataset.inputs, dataset.target)
    attempt = attempts.foresee(request)
    try:
        with threads_for(cells):
            procedure = _procedure(dataset, chosen, asked, attempt)
        search = partial(procedure.learn_prior, minutes=chosen.minutes, trials=chosen.trials)
        log = CommandLog("certify", chosen.runs, data, chosen.seed, chosen.command)
        slight = chosen.trials == 1 or data.rows * procedure.preprocessing.width < _FEW_CELLS
        if isinstance(place, Head):
            search_on(place, search, code, folder)
            place = IN_PROCESS  # which finds every fit in the folder
        elif slight and not (place or chosen.cluster or code):
            place = IN_PROCESS
        prior = run_search(search, place, folder, code, log.trial, cells)
    except (ModelError, SearchError) as error:
        _discard(folder)  # or its failures would be found again
        advice = "Correct --model" if chosen.model else "Check the table, and that there is enough memory"
        raise InputError(f"no classifier could be learnt: {error}. {advice}.") from None
    _log.info("Scoring the held-out rows.")
    with threads_for(cells):
        certified = procedure.certify(prior, attempts.enter(request, _model_key(prior)))
    bundle = certified.bundle(describe_classes(dataset))
    summary = bundle.summary
    summary |= {
        "dataset": data.name,
        "seed": chosen.seed,
        "target": dataset.target.name,
    }
    summary |= {"warnings": [*dataset.warnings, *summary["warnings"]], "seconds": time.monotonic() - started}
    log.result(bundle)
    if chosen.out:
        save(bundle, chosen.out)
    _discard(folder)
    return certified, bundle


def _procedure(dataset: Dataset, chosen: CertifyOptions, asked: ClaimOptions, attempt: int) -> Procedure:
    data, model = dataset.description, chosen.model
    options = Options(
        chosen.seed,
        chosen.test_fraction,
        data.test_rows,
        data.image_shape,
        model.load() if isinstance(model, Code) else model,
        dataset.reading,
    )
    given = dataset.inputs, *labels_of(dataset), options, replace(asked, attempt=attempt)
    return procedure_for(*given, fixed=chosen.predictor == "fixed")


def _model_key(prior: LearntPrior) -> str:
    """Hash all that the search has fixed. With the request, that decides the result."""
    members, vote = map(vars, prior.predictor.members), prior.predictor.prior
    return content_key(*members, vote.mean, vote.scale, prior.catoni, vars(prior.split))


def _discard(folder: Path | None) -> None:
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
