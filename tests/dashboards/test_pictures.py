"""One description of a figure, as Matplotlib and Plotly each draw it."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from boundlab.dashboards.chart import figure, wrapped
from study.reports.picture import Axis, Panel, Picture, Trace, bar
from study.reports.pnn import certificates
from study.reports.render.picture import render

AWKWARD = r"_$\no$<i>"


def test_both_draw_a_bar_where_it_is_described_and_keep_text_as_text():
    traces = [
        bar(0, 0, 1, colour="#ff0000"),
        bar(1, 0.5, 0.75, colour="#00ff00"),
        Trace([0.9], [1], AWKWARD, "#000000", symbol="x-open", texts=[AWKWARD], label="right"),
    ]
    panel = Panel(traces, Axis(AWKWARD), Axis.of_rows([AWKWARD, "second"]), AWKWARD)
    picture = Picture("name", "", "", [panel], legend=AWKWARD)
    pixels = imread(io.BytesIO(render(picture, "png")))[..., :3]
    (top, red), (bottom, green) = (np.nonzero((pixels == rgb).all(-1)) for rgb in ([1, 0, 0], [0, 1, 0]))
    assert top.max() < bottom.min()
    assert (np.array([green.min(), green.max()]) - red.min()) / np.ptp(red) == pytest.approx(
        [0.5, 0.75], abs=0.02
    )

    drawn = figure(picture)
    assert (min(drawn.data[1].x), max(drawn.data[1].x), drawn.data[1].fill) == (0.5, 0.75, "toself")
    assert drawn.layout.yaxis.range[0] > drawn.layout.yaxis.range[1]
    assert "<i>" not in repr(drawn.to_dict()) and "&lt;i&gt;" in drawn.data[2].text[0]


@pytest.mark.parametrize(("least", "log"), [(0.001, True), (0, False), (np.nan, True)])
def test_a_logarithmic_axis_drops_no_point_even_of_another_panel_that_shares_it(least, log):
    panels = [Panel([Trace([1, 2], y)], Axis(), Axis(log=True)) for y in ([1, 2], [least, 2])]
    assert [panel.y.log for panel in Picture("", "", "", panels, shared=True).fitted()] == [log, log]


def test_a_setting_with_many_values_colours_every_run_by_a_few_ranges():
    runs = pd.DataFrame({"certificate": 0.1, "kl": 1.0, "lr": [*np.arange(1, 61) / 1000, None]})
    [panel] = certificates(runs, colour="lr").panels
    ranges = {trace.name: list(trace.x.index) for trace in panel.traces}
    assert ranges == {f"≤ 0.0{n + 1}": list(range(10 * n, 10 * n + 10)) for n in range(6)} | {"null": [60]}


def test_a_long_label_is_broken_into_lines_and_stays_text():
    assert wrapped("loans that are <b>refused</b>", 14) == "loans that are<br>&lt;b&gt;refused&lt;/b&gt;"
