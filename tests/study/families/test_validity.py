"""The rules of validity that concern a whole run, checked on the stages that workers compute."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boundlab.bounds import holdout_bound
from boundlab.bounds.promise import BY_CLASS
from boundlab.models.tabular.splits import Cut
from study.data.catalogue import Entry
from study.families import Choices, Job
from study.families.pnn import PNN, stages
from study.families.pnn.problem import RunInputs
from study.families.pnn.settings import PNNSettings
from tests.datasets import dataset_of

QUICK = {"width": 8, "prior_epochs": 4, "epochs": 3, "draws": 500, "batch_size": 64}


def with_noise(table, positions):
    """Replace some rows wholly: wild numbers, gaps, categories never seen, and other labels."""
    source, noisy = np.random.default_rng(1), table.copy()
    for name in table.columns[:-1]:
        numeric = pd.api.types.is_numeric_dtype(table[name])
        pool = [-1e6, 1e6, 3.0, np.nan] if numeric else ["mauve", "aaa", "red"]
        noisy.loc[positions, name] = source.choice(pool, len(positions))
    noisy.loc[positions, "label"] = source.choice(["yes", "no"], len(positions), p=[0.9, 0.1])
    return noisy


def run(table, settings, entry=None, count=3):
    dataset, job = dataset_of("table", table, entry=entry), Job(settings, {})
    computers = (stages.learn_priors, stages.learn_posteriors, stages.certify_posteriors)
    for stage, compute in list(zip(PNN().stages, computers, strict=True))[:count]:
        [job.earlier[stage.name]] = compute(dataset, [job], "cpu")
        assert job.earlier[stage.name].failure is None
    return job.earlier


def contents(output):
    return {name: array.tobytes() for name, array in output.arrays.items()}, output.notes, output.curves


def split_of(table, settings, entry=None):
    return RunInputs(dataset_of("table", table, entry=entry), settings, "cpu").split


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"prior_validation": True},
        {"prior_fraction": 0},
        {"prior_objective": "mixup"},
        {"prior_objective": "bbb", "prior_validation": True},
        {"prior_objective": "quad", "train_fraction": 0.5},
        {"architecture": "cnn4"},
    ],
    ids=str,
)
def test_nothing_that_shapes_the_prior_reads_a_certification_row(variant, table):
    settings, entry = PNNSettings(**QUICK, **variant).canonical(), None
    if settings.architecture == "cnn4":
        pixels = pd.DataFrame(np.random.default_rng(0).random((len(table), 36))).add_prefix("p")
        table, entry = pixels.assign(label=table["label"]), Entry(image_shape=(1, 6, 6))
    split = split_of(table, settings, entry)

    def prior(rows):
        return contents(run(rows, settings, entry, count=1)["prior"])

    assert prior(with_noise(table, split.certification)) == prior(table)
    assert prior(with_noise(table, split.prior[:5])) != prior(table)


@pytest.mark.parametrize("architecture", ["linear", "fcn"])
def test_on_fixed_features_a_prior_without_rows_reads_none_and_all_certify(architecture, table):
    given = {"features": "scattering", "prior_fraction": 0, "architecture": architecture, "directions": 5}
    settings, entry = PNNSettings(**QUICK, **given).canonical(), Entry(image_shape=(1, 2, 2))
    images = table.assign(kind=1.0)
    clean, noisy = (run(rows, settings, entry) for rows in (images, with_noise(images, images.index)))
    assert contents(clean["prior"]) == contents(noisy["prior"])
    assert clean["certify"].metrics["n_cert"] == clean["certify"].metrics["n_train"] == 320


def test_a_stratified_test_set_breaks_the_plain_bound_so_the_sentence_says_what_holds(table):
    """Labels are fair coins, and the prior answers the class that its own rows have less of."""
    cut, failure = Cut(0, 0.9, 0.2, stratify_test=True), 0
    errors = np.arange(89)
    proves_too_much = np.array([holdout_bound(int(count), 88, 0.035) < 0.5 for count in errors])
    for ones in range(470, 631):
        labels = (np.arange(1100) < ones).astype(int)
        left = ones - labels[cut.test(labels)].sum()
        wrong = np.where(left - errors < 396, 88 - errors, errors)
        chances = stats.binom.pmf(ones, 1100, 0.5) * stats.hypergeom.pmf(errors, 880, left, 88)
        failure += chances @ proves_too_much[wrong]
    assert stats.binom.pmf(errors, 88, 0.5) @ proves_too_much < 0.035 < failure

    metrics = dict.fromkeys(["certificate", "certificate_single", "holdout_bound", "majority_error"], 0.1)
    metrics |= {"priors_tried": 1, "runs_tried": 1, "confidence": 0.965}
    for stratified, entry in [(False, None), (True, None), (True, Entry(test_rows=50))]:
        settings, dataset = PNNSettings(stratify_test=stratified), dataset_of("t", table, entry=entry)
        assert (BY_CLASS in PNN().describe(settings, metrics)) == stratified
        assert (BY_CLASS in "".join(PNN().warnings(dataset, settings))) == (stratified and not entry)


def test_the_cut_is_blind_to_labels(table):
    settings = PNNSettings(**QUICK)
    shuffled = table.assign(label=np.random.default_rng(0).permutation(table["label"]))
    before, after = split_of(table, settings), split_of(shuffled, settings)
    assert all(np.array_equal(rows, getattr(after, part)) for part, rows in vars(before).items())


def test_n_cert_leaves_out_the_rows_that_fitted_a_data_free_priors_scaler(table):
    metrics = run(table, PNNSettings(**QUICK, prior_fraction=0).canonical())["certify"].metrics
    assert (metrics["n_train"], metrics["n_cert"], metrics["draws"]) == (320, 304, 608)


def test_the_test_set_chooses_nothing(table):
    settings = PNNSettings(**QUICK, prior_validation=True, posterior_validation=True)
    clean, noisy = run(table, settings), run(with_noise(table, split_of(table, settings).test), settings)
    assert all(contents(clean[stage]) == contents(noisy[stage]) for stage in ("prior", "posterior"))
    before, after = (outputs["certify"].metrics for outputs in (clean, noisy))
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"test_error", "posterior_mean_error", "prior_error", "prior_mean_error"}
    assert len({PNN().rank(m | PNN().restate(m, Choices())) for m in (before, after)}) == 1


def test_every_setting_that_changes_a_stages_output_is_in_its_key(table):
    others = {"architecture": "cnn4", "prior_objective": "erm", "pre_prior": "random"}
    others |= {"objective": "classic", "optimizer": "adam", "directions": 3, "features": "none"}
    for objective in ("dropout", "mixup", "quad"):
        base = PNNSettings(**QUICK, prior_objective=objective).canonical()
        outputs, read = run(table, base), set()
        for count, stage in enumerate(PNN().stages, 1):
            read |= set(stage.reads(base))
            unread = {name: others.get(name) or nudged(value) for name, value in base if name not in read}
            again = run(table, base.model_copy(update=unread), count=count)[stage.name]
            assert contents(again) == contents(outputs[stage.name])
        assert read == set(PNNSettings.model_fields)


def nudged(value):
    return not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else value / 2


def test_the_sentence_rounds_the_certificate_up_and_the_confidence_down():
    metrics = {"certificate": 0.123401, "certificate_single": 0.11, "holdout_bound": 0.100001}
    metrics |= {"majority_error": 0.1, "priors_tried": 144, "runs_tried": 864, "confidence": 0.965}
    text = PNN().describe(PNNSettings(delta=0.02500001), metrics)
    for part in ("at least 96.4999%", "at most 12.35%", "11.00%", "10.01%", "no better than"):
        assert part in text
