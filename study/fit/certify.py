"""From a table to a certified classifier: what `boundlab certify` and `CertifiedClassifier` both call."""

import logging
import time
from dataclasses import replace
from functools import partial

from boundlab.models.bundle import SUMMARY, Bundle
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.certified import Certified
from boundlab.models.ensemble.fixed import procedure_for
from boundlab.models.ensemble.procedure import LearntPrior, Options, Procedure
from boundlab.models.ledger import Attempts
from boundlab.models.pnn.own_module import ModelError
from boundlab.models.results import Result
from boundlab.models.steps import SearchError, content_key
from boundlab.models.threads import threads_for
from study.bundles.base import describe_classes, labels_of
from study.cluster.session import IN_PROCESS
from study.code.reference import Code
from study.data.dataset import Dataset
from study.engine.searching import run_search
from study.errors import InputError
from study.families.settings import key_of
from study.fit.options import CertifyOptions
from study.fit.searched import discard, recorded, unfinished_folder
from study.remote.client import search_on
from study.remote.discovery import locate
from study.remote.link import Head
from study.tracking.logger import CommandLog

_log = logging.getLogger(__name__)

_FEW_CELLS = 10_000  # The whole search of so small a table takes about as long as the start of Ray.


def certify_table(dataset: Dataset, chosen: CertifyOptions, asked: ClaimOptions) -> tuple[Certified, Result]:
    """Search, pay for the attempt, score the held-out rows, and write what `chosen` names a place for."""
    started, data = time.monotonic(), dataset.description
    wanted = replace(chosen, out=None, runs=None, cluster=None, command="", model=key_of(chosen.model))
    request = content_key(data.fingerprint, data.image_shape, data.test_rows, dataset.reading, asked, wanted)
    attempts = Attempts(chosen.runs, dataset.inputs, dataset.target)
    folder = unfinished_folder(chosen.runs, chosen.out, request)
    cells = 0 if chosen.trials else dataset.inputs.size  # with `trials`, no result depends on the cores
    place, code = locate(chosen.cluster, folder), chosen.model if isinstance(chosen.model, Code) else None
    try:
        with threads_for(cells):
            procedure = _procedure(dataset, chosen, replace(asked, attempt=attempts.foresee(request)))
        attempts.check_writable()
        log = CommandLog("certify", chosen.runs, data, chosen.seed, chosen.command)
        search = partial(procedure.learn_prior, minutes=chosen.minutes, trials=chosen.trials)
        slight = chosen.trials == 1 or data.rows * procedure.preprocessing.width < _FEW_CELLS
        if isinstance(place, Head):
            search_on(place, search, code, folder)
            place = IN_PROCESS  # which finds every fit in the folder
        elif slight and not (place or chosen.cluster or chosen.model):
            place = IN_PROCESS
        prior = run_search(search, place, folder, code, log.trial, cells)
    except (ModelError, SearchError) as error:
        discard(folder)  # or its failures would be found again
        advice = "Correct --model" if chosen.model else "Check the table, and that there is enough memory"
        raise InputError(f"no classifier could be learnt: {error}. {advice}.") from None
    _log.info("Scoring the held-out rows.")
    with threads_for(cells):
        certified = procedure.certify(prior, attempts.enter(request, _model_key(prior)))
    summary, about = certified.summary, describe_classes(dataset)
    summary |= {"dataset": data.name, "seed": chosen.seed, "target": dataset.target.name}
    summary |= {"warnings": [*dataset.warnings, *summary["warnings"]], "seconds": time.monotonic() - started}
    bare = Bundle("fixed" if procedure.fixed else "classification", {SUMMARY: summary, "data.json": about})
    result = recorded(partial(certified.bundle, about), bare, log, chosen.out)
    discard(folder)
    return certified, result


def _procedure(dataset: Dataset, chosen: CertifyOptions, asked: ClaimOptions) -> Procedure:
    data, model = dataset.description, chosen.model.load() if isinstance(chosen.model, Code) else chosen.model
    split = chosen.seed, chosen.test_fraction, data.test_rows
    options = Options(*split, data.image_shape, model, dataset.reading, chosen.preprocess)
    procedure = procedure_for(
        dataset.inputs, *labels_of(dataset), options, asked, fixed=chosen.predictor == "fixed"
    )
    if procedure.fixed and chosen.predictor == "stochastic":
        cause = "" if asked.any else f" This table needs one too, since {procedure.sampling.why}."
        raise InputError(
            f"claims, subgroups, groups and back-tests need a fixed model.{cause} "
            "Drop --predictor 'stochastic'."
        )
    if procedure.sampling.reading != "independent":
        _log.info(" ".join(procedure.sampling.sentences()))
    return procedure


def _model_key(prior: LearntPrior) -> str:
    """Hash all that the search has fixed. With the request, that decides the result."""
    members, vote = map(vars, prior.predictor.members), prior.predictor.prior
    return content_key(*members, vote.mean, vote.scale, prior.catoni, vars(prior.split))
