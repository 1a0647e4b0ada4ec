"""Copies, groups and an order in time."""

import numpy as np
import pandas as pd
import pytest
from gpytorch.kernels import RBFKernel
from scipy import stats
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import make_pipeline

from boundlab import GPRegressor, load
from boundlab.bounds.coverage import least_score
from boundlab.models.bundle import Bundle
from boundlab.models.gp.rows import Parts
from boundlab.models.guard import guard
from boundlab.models.tabular.splits import Cut
from study.bundles.verify import verify
from tests.models.gp.problems import make_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def people(count, visits, random, jitter=0.01):
    """Each has inputs and a standard normal level, which hardly change between visits."""
    who = random.permutation(np.repeat(np.arange(count), visits))
    values = random.normal(size=(count, 3))[who] + jitter * random.normal(size=(len(who), 3))
    return pd.DataFrame(values, columns=["a", "b", "y"]).assign(who=[f"p{each}" for each in who])


@pytest.mark.parametrize("reading", ["distinct", "groups"])
def test_the_promise_holds_with_the_choice_of_reading_included(reading):
    """The model always answers 0. A few people have many rows."""
    random, runs, failures = np.random.default_rng(0), 30, np.zeros(2, int)
    for seed in range(runs):
        table = people(80, random.choice([2, 40], 80, p=[0.9, 0.1]), random, 0.01 * (reading == "groups"))
        y, inputs = table.pop("y"), table if reading == "groups" else table.drop(columns="who")
        for place, vouched in enumerate([False, True]):
            design = guard(inputs, y, classes=False, independent=vouched)
            assert vouched or design.sampling.reading == reading
            parts, delta = Parts.of(inputs, y, design, Cut(seed), 40), design.sampling.budget(0.9)[0].delta
            width = least_score(y.abs()[parts.split.certification], 0.7, delta, parts.groups)
            failures[place] += stats.halfnorm.cdf(width) < 0.7
    assert failures[0] <= 0.1 * runs < failures[1]


@pytest.mark.parametrize("copies", [2, 10])
def test_copies_do_not_hide_the_noise(copies):
    table = people(200, 1, np.random.default_rng(0)).drop(columns="who").eval("y = a + y")
    table = pd.concat([table, table[:copies]])
    with pytest.warns(UserWarning, match=f"{copies} rows copy .* independent=True keeps them"):
        model = GPRegressor().fit(table[["a", "b"]], table["y"])
    assert model.n_train_ == 200 and model.summary_["noise_std"] == pytest.approx(1, abs=0.15)
    assert model.set_params(independent=True, max_iter=0).fit(table[["a", "b"]], table["y"]).n_train_ == len(
        table
    )


@pytest.mark.parametrize(("kernel", "method"), [("auto", "exact"), (None, "neighbour")])
def test_near_copies_in_a_group_do_not_hide_the_noise(kernel, method):
    random = np.random.default_rng(0)
    table, new = (people(*sizes, random).eval("y = a + y / 2") for sizes in ((40, 3), (500, 1)))
    with pytest.warns(UserWarning, match="would hide the noise, so the fit learnt"):
        model = GPRegressor(method, kernel=kernel).fit(table.drop(columns="y"), table["y"])
    assert model.n_train_ == 120 and 0.4 < model.summary_["noise_std"] < 0.7
    scores = model.evaluate(new, new["y"])
    assert scores["coverage"] > 0.9 and scores["target_rmse"] < 0.6


def test_groups_that_hide_no_noise_change_nothing():
    random = np.random.default_rng(0)
    X, y = people(30, 3, random, jitter=1).drop(columns="y"), random.normal(size=90)
    grouped = GPRegressor(group="who", max_iter=8).fit(X, X["a"] + y)
    assert grouped.noise_ == GPRegressor(independent=True, max_iter=8).fit(X[["a", "b"]], X["a"] + y).noise_


def test_replicates_stay_in_the_fit_and_never_calibrate_it():
    random = np.random.default_rng(0)
    table = people(100, 2, random, jitter=0).drop(columns="who").assign(y=random.normal(size=200))
    table = pd.concat([table, table], ignore_index=True)
    y = table.pop("y")
    parts = Parts.of(table, y, guard(table, y, classes=False), Cut(0, test_fraction=0.1), 30)
    train, calibration, test = (
        table["a"][rows] for rows in (parts.split.prior, parts.scored, parts.split.test)
    )
    assert (len(train), train.nunique(), parts.copies, len(calibration), len(test)) == (120, 60, 120, 30, 10)
    assert pd.concat([train, calibration, test]).nunique() == 100


def test_repeats_by_chance_stay_and_a_common_value_lies_inside_its_interval(tmp_path):
    random = np.random.default_rng(1)
    X, y = random.integers(0, 2, (150, 1)), random.choice([0, 4, 5], 150, p=[0.16, 0.44, 0.4])
    (model := GPRegressor(coverage=0.95).fit(X, y)).save(tmp_path / "b")
    assert (model.summary_["reading"], model.n_train_ + model.summary_["n_calibration"]) == (
        "independent",
        150,
    )
    said = load(tmp_path / "b").predict_table(X)
    assert ((said["lower"] < y) & (y < said["upper"])).mean() > 0.9


def test_groups_are_held_out_whole_and_verified(tmp_path):
    (table := people(60, 3, np.random.default_rng(0))).to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(UserWarning, match="do not look independent: 'who'"):
        model = GPRegressor(coverage=0.8, test_fraction=0.1).fit(table.drop(columns="y"), table["y"])
    summary, learnt = model.summary_, table["who"][table["y"].isin(model.process_.y)]
    assert (summary["reading"], summary["n_test"], summary["n_calibration_groups"]) == ("groups", 18, 29)
    assert len(learnt) == 3 * learnt.nunique() == 75
    assert list(model.predict_table(table[["a", "b"]])) == ["prediction", "std", "lower", "upper"]
    assert "of new rows, when each new 'who' weighs the same." in model.result_.promise
    model.save(tmp_path / "b")
    assert verify(tmp_path / "b", str(tmp_path / "t.csv")).failed == []
    for key, value in {"reading": "independent", "confidence": 0.99, "typical_half_width": 0.1}.items():
        (bundle := Bundle.read(tmp_path / "b")).summary[key] = value
        bundle.write(tmp_path / key)
        assert verify(tmp_path / key).failed
    with pytest.raises(ValueError, match=r"needs 138 groups .* there are 60 groups.* independent=True"):
        GPRegressor(coverage=0.95).fit(table.drop(columns="y"), table["y"])


def test_a_series_is_tested_on_its_end_and_otherwise_learnt_whole():
    days = pd.DataFrame({"day": pd.date_range("2020", periods=100)})
    y = np.arange(100) + np.random.default_rng(0).uniform(0, 0.5, 100)
    assert GPRegressor(max_iter=0).fit(days, y).n_train_ == 100
    model = GPRegressor(max_iter=0, coverage=0.7, test_fraction=0.1).fit(days, y)
    assert (model.summary_["reading"], model.summary_["period"]) == (
        "back-test",
        ["2020-03-13", "2020-03-30"],
    )
    assert model.result_.promise.startswith("In a back-test from 2020-03-13 to 2020-03-30, with")
    assert model.process_.y.tolist() == y[:72].tolist()


@pytest.mark.parametrize("promise", [{"coverage": 0.8}, {"claims": "within:1"}])
def test_other_inputs_pay_though_the_hyperparameters_are_the_same(promise):
    X, y = make_data(60)
    model = GPRegressor(max_iter=0, independent=True, **promise)
    tables = (X, np.c_[X[:, :-1], X[:, -1] ** 2], X)
    assert [model.fit(each, y).summary_["attempt"] for each in tables] == [1, 2, 1]


def test_an_edited_kernel_pays_though_its_name_and_parameters_are_the_same():
    class Stretched(RBFKernel):
        factor = 1

        def forward(self, a, b, **options):
            return super().forward(self.factor * a, self.factor * b, **options)

    model = GPRegressor(kernel=Stretched(), max_iter=0, independent=True, claims="within:1")
    assert model.fit(*make_data(60)).summary_["attempt"] == 1
    Stretched.factor = 2
    assert model.fit(*make_data(60)).summary_["attempt"] == 2


def test_a_second_coverage_on_one_table_pays_and_a_repeat_does_not(tmp_path):
    X, y = make_data(60)
    fits = [
        GPRegressor(coverage=0.8, max_iter=0, random_state=s, runs=tmp_path).fit(X, y) for s in (0, 1, 0, 2)
    ]
    assert [fit.summary_["attempt"] for fit in fits] == [1, 2, 1, 3]
    assert [fit.summary_["confidence"] for fit in fits] == [0.965, 0.93, 0.965, 0.93]
    assert [fit.summary_["delta"] / 0.85 for fit in fits] == pytest.approx(
        [0.035, 0.035 / 2, 0.035, 0.035 / 6]
    )
    fits[3].save(tmp_path / "b")
    assert verify(tmp_path / "b").failed == []


def test_a_coverage_is_refused_behind_a_step_that_learns():
    X, y = make_data(60)
    make_pipeline(SelectKBest(f_regression, k=1), GPRegressor(max_iter=0)).fit(X, y)
    with pytest.raises(ValueError, match="'selectkbest' learns from all rows"):
        make_pipeline(SelectKBest(f_regression, k=1), GPRegressor(coverage=0.8)).fit(X, y)
