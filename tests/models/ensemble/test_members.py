import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.datasets import load_digits, make_classification

from boundlab.models.ensemble import posterior
from boundlab.models.ensemble.learners import Problem, trees
from boundlab.models.ensemble.learners.convolutional import warped
from boundlab.models.ensemble.members import LEARNERS, Recipe, folds, learn_member, try_recipe
from boundlab.models.ensemble.selection import select
from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.serialization.dense import Vote, _Dropout


def rows_of(x, y):
    return Rows(torch.tensor(x, dtype=torch.float32), torch.tensor(y))


def recipe(kind, schema, start=0, **changes):
    return Recipe(kind, LEARNERS[kind].starts(schema)[start] | changes)


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], [1, 3], [0, 2, 3]])
@pytest.mark.parametrize(
    ("kind", "grower"), [("boosting", "HistGradientBoostingClassifier"), ("forest", "RandomForestClassifier")]
)
def test_stored_trees_answer_as_scikit_learns_do(monkeypatch, kind, grower, labels):
    grown = []

    def keeping(*args, original=getattr(trees, grower), **kwargs):  # noqa: B008
        grown.append(original(*args, **kwargs))
        return grown[0]

    monkeypatch.setattr(trees, grower, keeping)
    x, y = make_classification(500, 6, n_informative=4, n_classes=len(labels), flip_y=0.2, random_state=0)
    rows, schema = rows_of(x.round(1), np.array(labels)[y]), Problem(6, max(labels) + 1)
    member = learn_member(
        recipe(kind, schema), schema, Rows(rows.x[:300], rows.y[:300]), 0.15, 0, "cpu"
    ).build()
    ours = member(rows.x)
    ours = ours.softmax(1) if kind == "boosting" else ours.exp() - member.base
    np.testing.assert_allclose(ours[:, labels], grown[0].predict_proba(rows.x.numpy()), atol=1e-5)


def test_class_gaussians_measure_mahalanobis_distances_on_the_encoders_features_alone():
    source, y = np.random.default_rng(0), np.arange(300) % 3
    x = np.einsum("rf,rfg->rg", source.normal(size=(300, 5)), source.normal(size=(3, 5, 5))[y]) + y[:, None]
    schema = Problem(6, 4, origins=["words", *["encoder"] * 5])  # the last class has no rows
    rows = rows_of(np.c_[source.normal(size=300), x], y)
    chosen = recipe("gaussians", schema, rounding=2.0, shared_rounding=0.5)
    logits = learn_member(chosen, schema, rows, 1, 0, "cpu").build()(rows.x).numpy()

    own = [np.cov(x[y == label].T, bias=True) for label in range(3)]
    within = np.mean(own, 0)
    common = within + 0.5 * np.trace(within) / 5 * np.eye(5)
    common *= np.trace(np.linalg.solve(common, within)) / 5
    for label, covariance in enumerate(own):
        centre, precision = x[y == label].mean(0), np.linalg.inv(common + covariance / 2)
        distances = cdist(x, [centre], "mahalanobis", VI=precision)[:, 0]
        np.testing.assert_allclose(logits[:, label], -40 * np.log(distances), atol=0.02)
    assert (logits.argmax(1) < 3).all() and not LEARNERS["gaussians"].space(Problem(6, 4))


@pytest.mark.parametrize("count", [2, 12])
def test_class_gaussians_keep_fewer_directions_than_rows_and_need_no_spread(count):
    schema, y = Problem(20, 2, origins=["encoder"] * 20), np.arange(count) % 2
    rows = rows_of(np.random.default_rng(0).normal(size=(count, 20)), y)
    member = learn_member(recipe("gaussians", schema), schema, rows, 1, 0, "cpu")
    assert (member.tensors["directions"].any(2).sum(1) == count // 6).all()
    assert (member.build()(rows.x).argmax(1) == rows.y).all()


def test_rank_features_follow_the_ranks_of_a_skewed_column_with_ties():
    x = np.maximum(0, np.random.default_rng(0).lognormal(0, 3, (1000, 1)) - 0.5)
    schema = Problem(1, 2)
    chosen = recipe("dense", schema, features="ranks", epochs=1)
    rows = rows_of(x, np.arange(1000) % 2)
    encoded = learn_member(chosen, schema, rows, 1, 0, "cpu").build().encode(rows.x)[:, 0].numpy()
    assert np.ptp(encoded / 3 - rankdata(x) / 1000) < 0.25 and np.corrcoef(encoded, rankdata(x))[0, 1] > 0.98


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    out = _Dropout(rate)(torch.ones(500, 401))
    assert (out == 0).double().mean() == pytest.approx(rate, abs=0.006)
    assert out.mean() == pytest.approx(1, abs=0.01)


def test_warping_moves_pixels_only_as_far_as_asked():
    torch.manual_seed(0)
    x = torch.rand(64, 3 * 6 * 8)
    torch.testing.assert_close(warped(x, (3, 6, 8), 0, False), x)
    mirrored, flipped = x.view(64, 3, 6, 8).flip(3).flatten(1), warped(x, (3, 6, 8), 0, True)
    turned, same = (torch.isclose(flipped, other, atol=1e-5).all(1) for other in (mirrored, x))
    assert (turned ^ same).all() and 15 < turned.sum() < 49
    assert not torch.isclose(warped(x, (3, 6, 8), 1, False), x, atol=1e-3).all(1).any()


def test_the_convolutional_member_reads_digits():
    x, y = load_digits(return_X_y=True)
    schema, rows = Problem(64, 10, (1, 8, 8)), rows_of(x / 8 - 1, y)
    member = learn_member(
        recipe("convolutional", schema), schema, Rows(rows.x[::3], rows.y[::3]), 0.15, 0, "cpu"
    )
    assert (member.build()(rows.x[1::3]).argmax(1) != rows.y[1::3]).double().mean() < 0.1


def test_a_validation_row_is_never_learnt_by_the_fit_that_answers_it():
    source, schema = np.random.default_rng(0), Problem(5, 2)
    rows = rows_of(source.normal(size=(400, 5)), source.integers(2, size=400))
    answers = try_recipe(recipe("forest", schema), schema, rows, 0.1, 1, 0, "cpu").arrays[
        "answers"
    ]  # it would memorise
    assert len(answers) == folds(400)[-1].stop == 400
    assert (answers.argmax(1) != rows.y.numpy()).mean() > 0.4


def test_the_selection_takes_members_that_err_apart_and_not_noise():
    source = np.random.default_rng(0)
    labels = source.integers(2, size=4000)
    signal = np.stack([-labels, labels], 1) - [-0.5, 0.5]
    answers = {
        number: weight * signal + source.normal(size=(4000, 2)) for number, weight in enumerate([0, 1, 1])
    }
    selection = select(answers, labels)
    assert sorted(selection.trials) == [1, 2]
    assert selection.error == pytest.approx(0.159, abs=0.02)  # the normal tail at 1


def test_the_posterior_moves_from_a_bad_vote_only_if_that_lowers_the_bound():
    torch.manual_seed(0)
    labels = torch.randint(2, (1500,))
    good = torch.stack([0.5 - labels, labels - 0.5], 1) * 2 + torch.randn(1500, 2)
    rows = Rows(torch.stack([good, 2 * torch.randn(1500, 2)], 1), labels)
    prior = Gaussian(torch.tensor([0.5, 0.5, 0, 0]), torch.full((4,), 0.2))
    sampler = Sampler(Network(Vote(members=2, classes=2)), rows.x[0])

    def error(weights):
        return sampler.error_rate(weights, rows, 20, 0)

    learnt = posterior.fit_posterior(prior, rows, 500, 0.3, 0, error)
    assert error(learnt) < error(prior) - 0.1 and 1 < learnt.kl(prior) < 20
    assert posterior.fit_posterior(prior, rows, 500, 0.3, 0, lambda weights: weights.kl(prior)) is prior
