import json

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from boundlab.models.tabular.preprocessing import Preprocessing


def test_numbers_are_standardised_as_by_scikit_learn():
    values = np.random.default_rng(0).normal(5, [1, 100, 0], (50, 3)) + 0.1
    values[3, 0] = np.nan
    table = pd.DataFrame(values, columns=list("abc"))
    expected = np.nan_to_num(StandardScaler().fit_transform(values))
    np.testing.assert_allclose(Preprocessing.fit(table)(table), expected, atol=1e-6)


def test_pixels_share_one_mean_and_deviation():
    table = pd.DataFrame({"a": [0, 0], "b": [0, 4]})
    np.testing.assert_allclose(Preprocessing.fit(table, pooled=True)(table), (table - 1) / 3**0.5, atol=1e-6)


def test_categories_come_from_the_rows_given_and_not_from_the_columns_type():
    table = pd.DataFrame({"colour": pd.Categorical(["red", "\N{NO-BREAK SPACE}Red", "blue", "green", None])})
    encoded = Preprocessing.fit(table[:3])(table)
    assert encoded.tolist() == [[0, 1], [0, 1], [1, 0], [0, 0], [0, 0]]


def test_empty_columns_and_wild_values_stay_finite():
    table = pd.DataFrame({"empty": [np.nan, np.nan, 1], "wild": [0, 1e-9, 1e300]})
    assert np.isfinite(Preprocessing.fit(table[:2])(table)).all()


ROWS = np.arange(200)


@pytest.mark.parametrize("name", ["id", "PassengerId", "CUSTOMERID", "order_no", "Row Number", "Unnamed: 0"])
def test_numbered_and_text_identifiers_are_left_out(name):
    table = pd.DataFrame({name: ROWS * 7, "x": ROWS % 3, "who": [f"p{n}" for n in ROWS], "gone": np.nan})
    fitted = Preprocessing.fit(table)
    assert fitted.columns == ["x"]
    np.testing.assert_array_equal(fitted(table[["x"]]), Preprocessing.fit(table[["x"]])(table))
    assert [note.partition(": ")[2] for note in fitted.notes()] == [f"{name!r}, 'who'.", "'gone'."]


def test_no_measurement_is_taken_for_an_identifier():
    table = pd.DataFrame(dict.fromkeys(["year", "paid", "atomic_number", "price_index", 0, "column_1"], ROWS))
    table = table.assign(pipe_id=ROWS / 8, store_id=ROWS % 20, on=pd.date_range("2020", periods=200))
    assert Preprocessing.fit(table).columns == list(map(str, table.columns))


def test_dates_give_a_trend_and_the_cycles_that_they_cover():
    table = pd.DataFrame({"on": pd.date_range("2024-01-01", periods=70)})
    encoded = Preprocessing.fit(table)(table)
    np.testing.assert_allclose(encoded[:, :1], StandardScaler().fit_transform(ROWS[:70, None]), atol=1e-6)
    assert encoded.shape == (70, 3)
    np.testing.assert_allclose(encoded[7:, 1:], encoded[:-7, 1:], atol=1e-6)
    assert len(np.unique(encoded[:, 1:].round(3), axis=0)) == 7
    hourly = pd.DataFrame({"on": pd.date_range("2024-01-01", periods=9000, freq="h")})
    assert Preprocessing.fit(hourly)(pd.DataFrame({"on": [pd.NaT]})).tolist() == [[0] * 7]


def test_a_column_that_is_often_missing_gets_a_mark():
    table = pd.DataFrame({"often": np.where(ROWS % 4, ROWS, np.nan), "once": np.where(ROWS, ROWS, np.nan)})
    fitted = Preprocessing.fit(table)
    assert fitted(table)[:, 2:].tolist() == (ROWS[:, None] % 4 == 0).tolist()
    np.testing.assert_array_equal(fitted.unscaled(table)[:, :2], table.fillna(table.mean()))
    assert Preprocessing.fit(table, mark_missing=False).width == 2


def test_plain_arrays_of_objects_keep_their_numbers():
    table = pd.DataFrame(np.array([[1, "a"], [3.0, "b"], [None, "a"]], dtype=object))
    assert Preprocessing.fit(table)(table).tolist() == [[-1, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_json_keeps_everything_and_the_first_format_still_reads():
    table = pd.DataFrame({"x": [np.nan] * 5 + [1, 2], "on": pd.date_range("2020", periods=7), "c": "a"})
    fitted = Preprocessing.fit(table)
    assert Preprocessing.from_json(json.loads(json.dumps(fitted.to_json()))) == fitted
    old = Preprocessing.from_json(
        {"numeric": ["x"], "centre": [1], "spread": [2], "categories": {"c": ["a"]}}
    )
    assert (old.columns, old(table)[-1].tolist()) == (["x", "c"], [0.5, 1])


@pytest.mark.parametrize(
    "damage",
    [
        {"format": 7},
        {"format": 5},
        {"centre": []},
        {"centre": [float("nan")]},
        {"centre": ["1"]},
        {"spread": [0]},
        {"categories": {"x": ["a"]}},
        {"categories": {"c": ["a", "a"]}},
        {"marked": ["y"]},
        {"dates": {"on": {"centre": 0, "spread": 1, "cycles": ["moon"]}}},
    ],
    ids=str,
)
def test_damaged_json_is_refused(damage):
    with pytest.raises(ValueError, match="the preprocessing is"):
        Preprocessing.from_json({"numeric": ["x"], "centre": [1], "spread": [2], "categories": {}} | damage)
