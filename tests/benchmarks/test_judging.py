"""What the benchmarks conclude from given times. Nothing here is timed."""

import numpy as np
import pytest

from benchmarks.figures import DisagreementError, Figure, check_same_error, check_same_move, unjudged
from benchmarks.gp_contenders import Score
from benchmarks.gp_race import Result, earliest


@pytest.mark.parametrize(
    ("theirs", "options", "ratio", "target"),
    [
        ([4, 12, 9], {"least": 4}, "4 times faster (3 to 6)", "4: met"),
        ([4, 12, 9], {"least": 5}, "4 times faster (3 to 6)", "5: **missed**"),
        ([0.5, 1, 1.5], {"least": 5}, "2 times the time (2 to 2)", "5: **missed**"),
        ([0.5, 2, 1], {"most": 1.7}, "2 times the time (1 to 3)", "at most 1.7: **missed**"),
        (
            [2, 4, 6],
            {"most": 2, "unfinished": True},
            "under 0.5 times the time (0.5 to 0.5)",
            "at most 2: met",
        ),
    ],
)
def test_a_ratio_is_taken_within_each_round_and_judged_the_right_way_up(theirs, options, ratio, target):
    row = str(Figure("work", "rival", [1, 2, 3], theirs, **options))
    assert row.endswith(f"| {ratio} |  | {target} |")
    assert unjudged(row).endswith(f"| {ratio} |  | |")


def test_contenders_that_did_other_work_are_not_compared():
    move = np.random.default_rng(0).normal(size=100)
    check_same_move(move * 1.001, move, "rival")
    check_same_error([[0.1]], [[0.09, 0.11, 0.1, 0.102]], 150_000, "rival")
    for wrong in (move * 1.1, move * np.nan):
        with pytest.raises(DisagreementError, match="rival"):
            check_same_move(wrong, move, "rival")
    with pytest.raises(DisagreementError, match="rival"):
        check_same_error([[0.2]], [[0.09, 0.11, 0.1, 0.102]], 150_000, "rival")


def test_a_contender_is_charged_for_its_quickest_success_or_else_its_nearest_miss():
    tried = []

    def measure(fit):
        tried.append(fit[0])
        return Result(Score(fit[0], fit[1], "", *fit[2:]), 0)

    ladders = [[(1, 0.9), (2, 0.8, True), (4, 0.8)], [(5, 0.6), (10, 0.2), (20, 0.1)], [(7, 0.4), (14, 0.0)]]
    assert earliest(ladders, 0.5, 100, measure).score.seconds == 7
    assert tried == [1, 2, 5, 10, 7]
    assert earliest(ladders, -1, 8, measure).score[:2] == (14, 0.0)
    assert 20 not in tried
