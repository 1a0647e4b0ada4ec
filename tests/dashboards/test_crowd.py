"""The picture that stands for a crowd of runs."""

import base64
import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from boundlab.dashboards.crowd import Scatter
from study.reports.pnn import certificates


def scatter_of(runs, log):
    return Scatter(
        certificates(runs, colour=None, log=log),
        runs.assign(run_id=runs.index),
        lambda some: some["kl"].map(str),
    )


@pytest.fixture
def runs():
    chance = np.random.default_rng(0)
    runs = pd.DataFrame({"certificate": chance.uniform(0.01, 0.9, 1500), "kl": chance.lognormal(0, 2, 1500)})
    return runs.sort_values("certificate")


@pytest.mark.parametrize("log", [False, True])
def test_every_run_has_a_dot_where_the_axes_put_it(runs, log):
    layout = scatter_of(runs, log).figure.layout
    [image], points = layout.images, np.log10(runs) if log else runs
    painted = imread(io.BytesIO(base64.b64decode(image.source.partition(",")[2])))[..., 3] > 0
    down = (image.y - points["certificate"]) / image.sizey * len(painted)
    across = (points["kl"] - image.x) / image.sizex * len(painted)
    assert painted[down.astype(int), across.astype(int)].all()
    assert painted.mean() < 0.25
    assert layout.xaxis.range == pytest.approx((image.x, image.x + image.sizex))


def test_a_box_or_a_lasso_picks_the_runs_in_the_picture_too(runs):
    scatter = scatter_of(runs, log=True)
    nothing = {"points": [], "box": [], "lasso": []}
    inside = runs["kl"].between(0.1, 1) & runs["certificate"].between(0.09, 0.9)
    box = {"xref": "x", "x": [1, 0.1], "y": [0.09, 0.9]}
    assert scatter.picked(nothing | {"box": [box]}) == set(runs.index[inside])
    triangle = {"xref": "x", "x": [0.1, 1, 1], "y": [0.09, 0.09, 0.9]}
    below = inside & (runs["certificate"] < 0.9 * runs["kl"])
    assert scatter.picked(nothing | {"lasso": [triangle]}) == set(runs.index[below])
