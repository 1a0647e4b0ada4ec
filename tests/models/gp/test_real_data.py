"""The headline claims in miniature. benchmarks/gp_accuracy.py measures them at full size."""

from pathlib import Path

import pandas as pd
import pytest

from boundlab import GPRegressor

DATA = Path(__file__).parents[4] / "shared" / "data"


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the UCI tables in ../shared/data")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_neighbour_is_far_tighter_than_cglb_and_predicts_like_the_exact_gp():
    table = pd.read_parquet(DATA / "kin40k.parquet").to_numpy()
    train, test = (table[:500, :-1], table[:500, -1]), (table[-500:, :-1], table[-500:, -1])
    exact, neighbour = (GPRegressor(m, n_inducing=64).fit(*train) for m in ("exact", "neighbour"))
    slack = exact.process_.logdet_slacks()
    assert 0 < slack["neighbour"] < slack["cglb"] / 5
    found, best = neighbour.evaluate(*test), exact.evaluate(*test)
    assert found["rmse"] < 1.05 * best["rmse"]
    assert found["nlpd"] < best["nlpd"] + 0.1
