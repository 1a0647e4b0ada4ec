"""Tables as people have them, with no tuning."""

import json

import numpy as np
import pandas as pd
import pytest

from boundlab import GPRegressor, load
from boundlab.models.bundle import Bundle
from boundlab.models.results.page import result_page
from study.bundles.verify import verify


def test_a_few_useful_columns_are_found_among_many():
    x = np.random.default_rng(1).normal(size=(300, 40))
    y = x[:, 3] - x[:, 7]
    assert GPRegressor().fit(x[:120], y[:120]).score(x[120:], y[120:]) > 0.95


def test_one_wild_input_does_no_harm_and_far_rows_are_named():
    x = np.random.default_rng(1).uniform(-2, 2, (300, 2))
    y = np.cos(2 * x[:, 0]) + x[:, 1]
    x[0, 0] = -1e6
    model = GPRegressor().fit(x[:150], y[:150])
    assert model.score(x[150:], y[150:]) > 0.95
    with pytest.warns(UserWarning, match="1 of 2 rows lie far outside"):
        model.predict([[0, 0], [0, 50]])


def test_a_frame_may_have_text_and_gaps_and_noise_is_called_noise(table):
    X = table[["a", "c", "kind"]]
    y = table["a"] + 3 * (table["kind"] == "red")
    assert GPRegressor().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.99
    with pytest.warns(UserWarning, match="no better than always answering the mean"):
        GPRegressor().fit(X[:200], table["b"][:200])


def towns(places, seed=0):
    """Each town has a standard normal level. The colour says nothing."""
    source, levels = np.random.default_rng(seed), np.random.default_rng(9).normal(size=100)
    X = pd.DataFrame({"x": source.uniform(0, 6, len(places)), "town": [f"t{each}" for each in places]})
    X["colour"] = source.choice(["red", "green", "blue"], len(X))
    return X, np.sin(X["x"]) + levels[places] + source.normal(0, 0.1, len(X))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["exact", "neighbour"])
def test_a_new_category_may_differ_as_the_known_ones_do(method, tmp_path):
    model = GPRegressor(method, max_iter=30).fit(*towns(np.arange(150) % 10))
    (known, _), (new, y) = towns(np.arange(10), 1), towns(np.arange(10, 100), 2)
    scores = model.evaluate(new, y)
    assert scores["coverage"] > 0.9 and scores["interval_width"] < 7
    usual = model.predict(known, return_std=True)[1]
    assert usual.max() < 0.2
    assert (model.predict(known.assign(colour="mauve"), return_std=True)[1] < 0.2).all()

    mixed = pd.concat([new[:3], known[:2]])
    deviations, covariance = (
        model.predict(mixed, return_std=True)[1],
        model.predict(mixed, return_cov=True)[1],
    )
    assert deviations[3:] == pytest.approx(usual[:2])
    assert np.sqrt(covariance.diagonal()) == pytest.approx(deviations, rel=0.01)
    assert model.sample_y(mixed, 4000).std(1) == pytest.approx(deviations, rel=0.05)
    model.save(tmp_path / "new")
    assert load(tmp_path / "new").predict(mixed, return_std=True)[1] == pytest.approx(deviations)

    older = Bundle.read(tmp_path / "new")  # a bundle that does not name its categories predicts as it did
    del older["model.json"]["categories"]
    older.write(tmp_path / "old")
    assert load(tmp_path / "old").predict(new, return_std=True)[1].max() < 0.5


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_promise_whose_held_out_rows_have_new_categories_verifies(tmp_path):
    X, y = towns(np.r_[np.arange(130) % 10, 10:30])
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    table = pd.read_csv(tmp_path / "t.csv", float_precision="round_trip")
    model = GPRegressor(coverage=0.8, test_fraction=0.2, independent=True, max_iter=30)
    model.fit(table.drop(columns="y"), table["y"]).save(tmp_path / "b")
    deviations = Bundle.read(tmp_path / "b")["calibration.safetensors"]["deviations"]
    assert deviations.max() > 3 * np.median(deviations)
    assert not verify(tmp_path / "b", str(tmp_path / "t.csv")).failed


def test_columns_that_are_nearly_copies_give_up_their_small_differences():
    source = np.random.default_rng(0)
    hidden = source.normal(size=(200, 3))
    X = pd.DataFrame(hidden * [1, 0.01, 0.0001] @ source.normal(size=(3, 50))).add_prefix("nm")
    assert GPRegressor(kernel="auto").fit(X[:80], hidden[:80, 2]).score(X[80:], hidden[80:, 2]) > 0.99


def test_fifteen_rows_give_honest_intervals():
    covered = []
    for seed in range(8):
        source = np.random.default_rng(seed)
        x = source.uniform(size=(400, 7))
        y = x[:, 0] + np.sin(3 * x[:, 1]) + 0.3 * source.normal(size=400)
        covered.append(GPRegressor(independent=True).fit(x[:15], y[:15]).evaluate(x[15:], y[15:])["coverage"])
    assert 0.92 < np.mean(covered) < 0.995


@pytest.mark.parametrize("inputs", [["x"], ["count"], ["day"], ["x", "count"]])
def test_a_result_draws_its_fit(inputs):
    count = np.random.default_rng(0).permutation(40)
    X = pd.DataFrame({"x": 1e9 + count / 8, "count": count, "day": pd.date_range("2020", periods=40)[count]})
    y = pd.Series(np.sin(count / 8) + 0.01 * np.cos(count**2), name="<y>")
    result = GPRegressor(independent=True, max_iter=8).fit(X[inputs], y).result_
    [chart] = (each for each in result.charts if each.shape == "scatter")
    across, up = np.array(chart.dots).T
    np.testing.assert_allclose(sorted(up), sorted(y), atol=1e-3)
    np.testing.assert_allclose(np.interp(across, *np.array(chart.line).T), up, atol=0.1)
    assert bool(chart.band) == chart.names[0].startswith(inputs[0]) == (len(inputs) == 1)
    assert "&lt;y&gt; against" in (page := result_page(result)) and "<y>" not in page


def test_the_command_names_a_cycle_forecasts_it_and_promises_a_coverage(command, tmp_path):
    days, source = pd.date_range("2020", periods=260, freq="D"), np.random.default_rng(0)
    sales = (
        0.05 * np.arange(260) + 3 * np.sin(np.arange(260) * 2 * np.pi / 11) + 0.2 * source.normal(size=260)
    )
    (table := pd.DataFrame({"day": days, "sales": sales}))[:220].to_csv(tmp_path / "t.csv", index=False)
    flags = "t.csv", "--out=b", "--coverage=0.9", "--method=neighbour"
    printed = " ".join(command("study.regress", *flags, cwd=tmp_path).stdout.split())
    for part in (
        "a trend and a cycle of 11 days",
        "in at least 90% of new rows",
        "of boosted trees",
        "a chance of 1e-06",
    ):
        assert part in printed
    said = load(tmp_path / "b").predict_table(table[220:])
    assert np.abs(said["prediction"] - sales[220:]).mean() < 0.4
    assert table["sales"][220:].reset_index(drop=True).between(said["lower"], said["upper"]).mean() > 0.8
    assert not verify(tmp_path / "b", str(tmp_path / "t.csv")).failed
    for name, change in {"interval_factor": -0.1, "lml_tight_upper": -0.1}.items():
        (bundle := Bundle.read(tmp_path / "b")).summary[name] += change
        bundle.write(tmp_path / name)
        assert name in verify(tmp_path / name).failed[0]
    assert json.loads((tmp_path / "b" / "fit.json").read_text())["confidence"] == 0.965
