"""The rules that keep the certificate of the whole procedure true."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from torch import nn

from boundlab.bounds import Certificate, kl_inverse
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble import learning_curves
from boundlab.models.ensemble.fixed import procedure_for
from boundlab.models.ensemble.procedure import Options, passes_over
from study.engine.searching import run_search

pytestmark = pytest.mark.slow


def learn(inputs, labels, trials, run=run_search, **options):
    procedure = procedure_for(inputs, labels, [0, 1], Options(**options), ClaimOptions(independent=True))
    return procedure, run(partial(procedure.learn_prior, trials=trials))


def everything_in(prior):
    files = prior.predictor.to_files()
    plain = {
        name: {key: value.tobytes() if hasattr(value, "tobytes") else value for key, value in content.items()}
        for name, content in files.items()
    }
    trials = [(trial.recipe, trial.effort, trial.loss, trial.failure) for trial in prior.trials]
    return plain, trials, prior.cut, prior.catoni


def with_batch_norm(classes):
    return nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, classes))


def scrambled(inputs, labels, rows):
    source, inputs, labels = np.random.default_rng(1), inputs.copy(), labels.copy()
    for name, column in inputs.items():
        inputs.loc[rows, name] = source.normal(50, 9, len(rows)) if column.dtype.kind == "f" else "other"
    labels[rows] = source.integers(2, size=len(rows))
    return inputs, labels


@pytest.mark.parametrize(
    ("trials", "options"),
    [(7, {}), (1, {"image_shape": (1, 4, 4)}), (2, {"image_shape": (1, 4, 4), "model": with_batch_norm})],
)
def test_no_certification_or_test_row_shapes_the_search_or_the_prior(table, trials, options):
    inputs, labels = table.iloc[:160, :-1], (table["label"][:160] == "yes").to_numpy(np.int64)
    if options:
        inputs = pd.DataFrame(np.random.default_rng(0).normal(size=(160, 16)) + labels[:, None]).add_prefix(
            "p"
        )
    options = options | {"test_fraction": 0.2}
    _, prior = learn(inputs, labels, trials, **options)
    assert not any(trial.failure for trial in prior.trials)
    unseen = np.concatenate([prior.split.certification, prior.split.test])
    assert everything_in(learn(*scrambled(inputs, labels, unseen), trials, **options)[1]) == everything_in(
        prior
    )
    if trials == 1:  # and the comparison can fail
        other = learn(*scrambled(inputs, labels, prior.split.prior[-1:]), trials, **options)[1]
        assert everything_in(other) != everything_in(prior)


def run_backwards(search):
    """As many workers would: it takes all the calls that it can get, and ends the last of them first."""
    steps, calls = search(SimpleNamespace(report=lambda *trial: None)), []
    try:
        while True:
            while call := next(steps):
                calls.append(call)
            call = calls.pop()
            call.output = call.function(*(getattr(a, "value", a) for a in call.arguments), "cpu")
    except StopIteration as stop:
        return stop.value


def test_the_order_in_which_trials_end_changes_nothing(table):
    inputs, labels = table.iloc[:60, :-1], (table["label"][:60] == "yes").to_numpy(np.int64)
    in_turn, backwards = (learn(inputs, labels, 9, run)[1] for run in (run_search, run_backwards))
    assert everything_in(in_turn) == everything_in(backwards)


def test_certificates_cover_a_known_risk_and_are_not_idle():
    below, slack = 0, []
    for seed in range(20):
        source = np.random.default_rng(seed)
        x = source.normal(size=(4300, 2))
        chance = (
            norm.cdf(2 * x[:, 0]) if seed % 2 else np.full(len(x), 0.5)
        )  # every other table is pure noise
        inputs, labels = (
            pd.DataFrame(x, columns=["a", "b"]),
            (source.random(len(x)) < chance).astype(np.int64),
        )
        procedure, prior = learn(inputs[:300], labels[:300], 1, seed=seed)
        certified = procedure.certify(prior)
        predictor, certificate = certified.predictor, certified.evidence
        said = predictor.logits(inputs[300:], seed).argmax(1).numpy()
        risk = np.where(said, 1 - chance[300:], chance[300:]).mean()
        below += float(certificate) < risk
        slack.append(float(certificate) - risk)
        assert certificate.n_cert == len(prior.split.certification) and certificate.confidence == 0.965
    assert below <= 1 and np.median(slack) < 0.13


def test_a_steeper_curve_or_a_larger_table_gives_the_prior_more():
    def share(rows, slope):
        return learning_curves.best_share(learning_curves.Curve(0.1, rows // 3, 1000, slope), rows, 0.03)

    assert learning_curves.FIRST_SHARE == share(3000, 0) < share(3000, 0.3) < share(300_000, 0.3) <= 0.9


@pytest.mark.parametrize("error", [0, 0.01, 0.3, 0.5])
def test_the_chosen_bound_beats_pac_bayes_kl_at_the_forecast_error(error):

    constant = learning_curves.best_bound(learning_curves.Curve(error, 1000, 2000, 0), 1000, 2000, 0.025)
    evidence = {"errors": round(error * 2e7), "draws": 20_000_000, "n_cert": 2000, "kl": 0}
    assert float(Certificate(**evidence, catoni=constant)) < float(Certificate(**evidence))


def test_a_large_vote_on_many_classes_still_gets_enough_draws():
    rows, error = 3271, 0.068
    draws = rows * passes_over(rows, rows * 15 * 77)
    assert kl_inverse(error, np.log(2 / 0.0006) / draws) - error < 0.001
    assert passes_over(rows, 10**12) == 1
