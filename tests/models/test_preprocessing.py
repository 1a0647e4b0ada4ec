import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from models.preprocessing import Preprocessing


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
