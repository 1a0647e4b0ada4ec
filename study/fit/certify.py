"""From a table to a certified classifier: what `boundlab certify` and `CertifiedClassifier` both call."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.certified import Certified
from boundlab.models.ensemble.fixed import procedure_for
from boundlab.models.ensemble.procedure import LearntPrior, Options, Procedure
from boundlab.models.errors import InputError
from boundlab.models.pnn.own_module import ModelError
from boundlab.models.results import Result
from boundlab.models.steps import Engine, SearchError, Steps, content_key
from boundlab.models.tabular.encoders.pretrained import Pretrained
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.pretrained.checkpoint import Checkpoint
from boundlab.models.tabular.pretrained.spreading import Work
from boundlab.models.threads import LARGE, threads_for
from study.bundles.base import describe_classes, labels_of
from study.cluster.session import IN_PROCESS
from study.code.reference import Code
from study.data.dataset import Dataset
from study.families.settings import key_of
from study.fit.options import CertifyOptions
from study.fit.searched import SearchCommand

_log = logging.getLogger(__name__)

_FEW_CELLS = 10_000  # The whole search of so small a table takes about as long as the start of Ray.
_WORTH_RAY = 100_000  # tokens, which take about as long too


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
        with threads_for(cells):
            procedure = _procedure(dataset, chosen, foreseen)
        minutes = None if chosen.trials else chosen.minutes
        procedure.preprocessing = _encoded(procedure, dataset, command, minutes)
        with threads_for(cells):
            width = procedure.problem.inputs  # a faulty module is refused here, before any search
        search = partial(procedure.learn_prior, minutes=chosen.minutes, trials=chosen.trials)
        slight = chosen.trials == 1 or data.rows * width < _FEW_CELLS
        here = IN_PROCESS if slight and not chosen.model else None
        prior = command.run(search, code, lambda: here, cells=cells)
    except (ModelError, SearchError) as error:
        command.discard()
        advice = "Correct --model" if chosen.model else "Check the table, and that there is enough memory"
        raise InputError(f"no classifier could be learnt: {error}. {advice}.") from None
    _log.info("Scoring the held-out rows.")
    with threads_for(cells):
        certified = procedure.certify(prior, command.attempts.enter(request, _key(prior, dataset, chosen)))
    kind, about = "fixed" if procedure.fixed else "classification", describe_classes(dataset)
    return certified, command.finish(kind, certified.summary, about, partial(certified.bundle, about))


def _procedure(dataset: Dataset, chosen: CertifyOptions, asked: ClaimOptions) -> Procedure:
    data, model = dataset.description, chosen.model.load() if isinstance(chosen.model, Code) else chosen.model
    split = chosen.seed, chosen.test_fraction, data.test_rows
    encoder = dataset.reading.encoder or "auto"  # but the user's own module is built for pixels and words
    reading = replace(dataset.reading, encoder="none" if model is not None and encoder == "auto" else encoder)
    options = Options(*split, data.image_shape, model, reading, chosen.preprocess)
    fixed = chosen.predictor == "fixed"
    procedure = procedure_for(dataset.inputs, *labels_of(dataset), options, asked, fixed=fixed)
    if procedure.fixed and chosen.predictor == "stochastic":
        cause = "" if asked.any else f" This table needs one too, since {procedure.sampling.why}."
        raise InputError(
            f"claims, subgroups, groups and back-tests need a fixed model.{cause} "
            "Drop --predictor 'stochastic'."
        )
    could_encode = any(isinstance(each, Pretrained) for each in procedure.preprocessing.encoders)
    if could_encode and reading.encoder != encoder:
        _log.warning(
            "Going on with no pretrained encoder, so your own model gets pixels or word counts. To give it "
            "an encoder's features, name one with --encoder."
        )
    if procedure.sampling.reading != "independent":
        _log.info(" ".join(procedure.sampling.sentences()))
    return procedure


def _encoded(
    procedure: Procedure, dataset: Dataset, command: SearchCommand, minutes: float | None
) -> Preprocessing:
    """Fill the cache of features, where the search will run. With `minutes`, take sizes that fit those."""
    fitted, table, works = procedure.preprocessing, dataset.inputs, {}
    for name, encoder in fitted.pretrained.items():
        some, everything = (encoder.items(rows).tolist() for rows in (table.iloc[procedure.first], table))
        works[name] = Work.of(fitted.checkpoints[name], some, everything, len(table) / len(procedure.first))
    if not (tokens := sum(work.tokens for work in works.values())):
        return fitted
    steps = partial(_encoding, works, minutes and minutes / len(works), fitted.reading.encoder == "auto")
    # A pretrained network is worth every core, however few the rows.
    return fitted.with_checkpoints(command.prepare(steps, tokens > _WORTH_RAY, LARGE))


def _encoding(
    works: Mapping[str, Work], minutes: float | None, is_auto: bool, engine: Engine
) -> Steps[dict[str, Checkpoint | None]]:
    found = {}
    for name, work in works.items():
        has_words = work.options[0].checkpoint.modality == "text"
        found[name] = yield from work.steps(engine, minutes, optional=is_auto and has_words)
    return found


def _key(prior: LearntPrior, dataset: Dataset, chosen: CertifyOptions) -> str:
    """Hash all that the search has fixed. With the request, that decides the result."""
    members, vote = map(vars, prior.predictor.members), prior.predictor.prior
    more: list[object] = [each.key for each in prior.predictor.preprocessing.checkpoints.values()]
    if chosen.model is not None or chosen.preprocess is not None:  # no weights tell what the user's code does
        more.append(prior.predictor.features(dataset.inputs.iloc[prior.split.certification]))
    return content_key(*members, vote.mean, vote.scale, prior.catoni, vars(prior.split), *more)
