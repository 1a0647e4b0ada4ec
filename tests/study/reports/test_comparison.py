import pandas as pd

from study.reports.comparison import Comparison, Layout

LAYOUT = Layout("table3", "Table 3.", "Share", lambda run: run.share, across=3)


def run(seed, certificate, test_error, share="75%"):
    bounds = {"certificate": certificate + 0.01, "certificate_single": certificate}
    sizes = {"kl": 1.0, "n_cert": 10, "parameters": 5}
    return {
        "dataset": "electricity",
        "share": share,
        "seed": seed,
        "test_error": test_error,
        **bounds,
        **sizes,
    }


def table_of(*runs):
    return Comparison(LAYOUT, LAYOUT.winners(pd.DataFrame(runs)), ["electricity"]).main_table()


def test_a_cell_is_the_median_and_range_of_each_seeds_best_certificate_beside_the_published_value():
    better_tested = run(0, 0.9, 0.001)
    table = table_of(better_tested, run(0, 0.2301, 0.2), run(1, 0.25, 0.22), run(2, 0.22, 0.21))
    cells = table.cells.set_index("Share").loc["75%"].tolist()
    assert cells[0] == "0.231 [0.220, 0.250] (0.028, +0.203) †2"
    assert cells[1] == "0.210 [0.200, 0.220] (0.023, +0.187) †2"
    assert "†2 The published 0.028" in table.caption


def test_what_has_not_run_is_marked_and_what_the_paper_lacks_stands_alone():
    cells = table_of(run(0, 0.3, 0.2, share="33%")).cells.set_index("Share").iloc[:, 0]
    assert (cells["10%"], cells["33%"]) == ("missing (0.244)", "0.300")
