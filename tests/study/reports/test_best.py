from dataclasses import replace

import numpy as np
import pytest

from study.reports import Table
from study.reports.best import _improving
from study.reports.render.folder import build_parts
from study.reports.render.text import to_markdown
from study.results import load_results

EPOCHS = np.arange(1, 101)


def curve(values):
    return list(zip(EPOCHS, values, strict=True))


@pytest.mark.parametrize(
    ("curves", "stages"),
    [
        ({"prior/validation": 1 / EPOCHS}, ["prior"]),
        ({"prior/validation": 1 + np.exp(-EPOCHS / 5)}, []),  # level
        ({"prior/validation": np.where(EPOCHS == 9, 0, 1 / EPOCHS)}, []),  # an early epoch was kept
        ({"prior/objective": 1 / EPOCHS}, []),  # it may only be overfitting
        ({"posterior/objective": 1 / EPOCHS}, ["posterior"]),
        ({"posterior/objective": 1 / EPOCHS, "posterior/validation": 0 * EPOCHS + 1}, []),
    ],
)
def test_only_a_curve_that_still_falls_at_its_end_is_improving(curves, stages):
    assert _improving({name: curve(values) for name, values in curves.items()}) == stages


def test_each_report_marks_an_edge_and_a_run_cut_short(run, tmp_path):
    def pages(name, **grid):
        run({"prior_fraction": 0, "lr": 0.05} | grid, {"name": name})
        results = load_results(name, tmp_path / "runs")
        for report in ("pnn", "best", "paper.table3"):
            parts = build_parts(replace(results, report=report), "paper")
            yield "".join(to_markdown(part) for part in parts if isinstance(part, Table))

    for hasty in pages("hasty", prior_scale=[0.001, 0.003, 0.2], epochs=2):
        assert "‡ prior_scale is among the largest tried" in hasty
        assert "§ the posterior was still improving" in hasty
    for ample in pages("ample", prior_fraction=0.5, prior_lr=[1e-6, 0.05, 1e30], epochs=30, lr=0.001):
        assert "‡" not in ample
        assert "§" not in ample


def test_a_value_that_a_run_ignores_has_not_been_tried(run, tmp_path):
    run({"objective": ["quad", "lambda"], "bound_lambda": [0.5, 1.5]}, {"name": "s"})
    results = load_results("s", tmp_path / "runs")
    assert sorted(results.runs["bound_lambda"]) == [0.5, 1, 1.5]
    assert sorted(results.heeding(results.runs, "bound_lambda")) == [0.5, 1.5]
    assert len(results.heeding(results.runs, "objective")) == 3
