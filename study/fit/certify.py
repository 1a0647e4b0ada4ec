"""From a table to a certified classifier: what `boundlab certify` and `CertifiedClassifier` both call."""

import logging
import time
from dataclasses import replace
from functools import partial

from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.certified import Certified
from boundlab.models.ensemble.fixed import procedure_for
from boundlab.models.ensemble.procedure import LearntPrior, Options, Procedure
from boundlab.models.pnn.own_module import ModelError
from boundlab.models.results import Result
from boundlab.models.steps import SearchError, content_key
from boundlab.models.tabular.columns import is_free_text
from boundlab.models.tabular.pictures import is_pictures
from boundlab.models.threads import LARGE, threads_for
from study.bundles.base import describe_classes, labels_of
from study.cluster.session import IN_PROCESS
from study.code.reference import Code
from study.data.dataset import Dataset
from study.errors import InputError
from study.families.settings import key_of
from study.fit.encoding import encode_table
from study.fit.options import CertifyOptions
from study.fit.searched import SearchCommand

_log = logging.getLogger(__name__)

_FEW_CELLS = 10_000  # The whole search of so small a table takes about as long as the start of Ray.


def certify_table(dataset: Dataset, chosen: CertifyOptions, asked: ClaimOptions) -> tuple[Certified, Result]:
    """Search, pay for the attempt, score the held-out rows, and write what `chosen` names a place for."""
    started, data = time.monotonic(), dataset.description
    wanted = replace(chosen, out=None, runs=None, cluster=None, command="", model=key_of(chosen.model))
    table = data.fingerprint, data.image_shape, data.test_rows, dataset.reading
    request = content_key(*table, asked, wanted, *filter(None, [dataset.reading.encoder]))
    command = SearchCommand("certify", dataset, chosen, request, started)
    cells = 0 if chosen.trials else dataset.inputs.size  # with `trials`, no result depends on the cores
    code = chosen.model if isinstance(chosen.model, Code) else None
    try:
        foreseen = replace(asked, attempt=command.attempts.foresee(request))
        procedure = _procedure(dataset, chosen, foreseen, command, cells)
        search = partial(procedure.learn_prior, minutes=chosen.minutes, trials=chosen.trials)
        slight = chosen.trials == 1 or data.rows * procedure.preprocessing.width < _FEW_CELLS
        here = IN_PROCESS if slight and not chosen.model else None
        prior = command.run(search, code, lambda: here, cells=cells)
    except (ModelError, SearchError) as error:
        command.discard()
        advice = "Correct --model" if chosen.model else "Check the table, and that there is enough memory"
        raise InputError(f"no classifier could be learnt: {error}. {advice}.") from None
    _log.info("Scoring the held-out rows.")
    with threads_for(cells):
        certified = procedure.certify(prior, command.attempts.enter(request, _model_key(prior)))
    kind, about = "fixed" if procedure.fixed else "classification", describe_classes(dataset)
    return certified, command.finish(kind, certified.summary, about, partial(certified.bundle, about))


def _procedure(
    dataset: Dataset, chosen: CertifyOptions, asked: ClaimOptions, command: SearchCommand, cells: int
) -> Procedure:
    data, model = dataset.description, chosen.model.load() if isinstance(chosen.model, Code) else chosen.model
    split = chosen.seed, chosen.test_fraction, data.test_rows
    encoder = dataset.reading.encoder or "auto"  # but the user's own module is built for pixels and words
    reading = replace(dataset.reading, encoder="none" if model is not None and encoder == "auto" else encoder)
    encode = partial(encode_table, command, None if chosen.trials else chosen.minutes)
    options = Options(*split, data.image_shape, model, reading, chosen.preprocess, encode)
    # A pretrained network is worth every core, however few the rows.
    columns = (column for _, column in dataset.inputs.items() if column.dtype.kind == "O")
    may_encode = reading.encoder != "none" and chosen.preprocess is None
    may_encode = may_encode and any(is_pictures(column) or is_free_text(column) for column in columns)
    with threads_for(LARGE if may_encode else cells):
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
    encoders = [each.key for each in prior.predictor.preprocessing.checkpoints.values()]
    return content_key(*members, vote.mean, vote.scale, prior.catoni, vars(prior.split), *encoders)
