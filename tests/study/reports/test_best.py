import numpy as np
import pytest

from study.reports.best import _improving
from study.reports.render.folder import write_report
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


@pytest.mark.parametrize("report", ["pnn", "best", "paper.table3"])
def test_a_users_report_marks_an_edge_and_a_run_cut_short(report, run, tmp_path):
    def page(name, **grid):
        run({"prior_fraction": 0, "lr": 0.05} | grid, {"name": name, "report": report})
        return write_report(load_results(name, tmp_path / "runs"), "paper", tmp_path / name)

    hasty = page("hasty", prior_scale=[0.001, 0.003, 0.2], epochs=2)
    assert "‡ prior_scale is among the largest tried" in hasty
    assert "§ the posterior was still improving" in hasty
    ample = page("ample", prior_fraction=0.5, prior_lr=[1e-6, 0.05, 1e30], epochs=30, lr=0.001)
    assert "‡" not in ample
    assert "§" not in ample
