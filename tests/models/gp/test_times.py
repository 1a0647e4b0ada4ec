"""Dates and durations among a GP's inputs."""

import numpy as np
import pandas as pd
import pytest

from boundlab import GPRegressor

WHEN = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=40, freq="h").as_unit("us")})
Y = np.sin(np.arange(40) / 5) + 0.05 * np.random.default_rng(0).normal(size=40)


@pytest.mark.parametrize("frame", [WHEN, WHEN - WHEN.iloc[0], WHEN.apply(lambda c: c.dt.tz_localize("UTC"))])
def test_any_unit_gives_the_answers_of_plain_numbers(frame):
    hours = np.arange(40.0)[:, None]
    expected, model = GPRegressor().fit(hours, Y).predict(hours), GPRegressor().fit(frame, Y)
    for asked in (frame.apply(lambda c: c.dt.as_unit("s")), frame.apply(lambda c: c.dt.as_unit("ns"))):
        assert model.predict(asked) == pytest.approx(expected, abs=1e-6)
        assert model.predict(asked[7:8].astype(object)) == pytest.approx(expected[7:8], abs=1e-6)


def test_a_missing_time_is_the_mean_and_another_kind_of_column_is_refused():
    model = GPRegressor(max_iter=0).fit(WHEN.to_numpy(), Y)
    assert model.predict(WHEN.mask(WHEN.iloc[5] == WHEN))[5] == pytest.approx(Y[19:21].mean(), abs=0.3)
    with pytest.raises(ValueError, match="is no date"):
        model.predict(WHEN.astype("int64"))


def test_a_monthly_series_is_forecast_by_its_yearly_cycle():
    months, steps = pd.DataFrame({"month": pd.date_range("2000", periods=108, freq="MS")}), np.arange(108)
    y = 0.1 * steps + 2 * np.sin(steps * np.pi / 6) + 0.1 * np.random.default_rng(0).normal(size=108)
    model = GPRegressor(kernel="auto").fit(months[:84], y[:84])
    assert model.kernel_words_ == "a trend and a cycle of 12 months"
    assert np.abs(model.predict(months[84:]) - y[84:]).mean() < 0.15
