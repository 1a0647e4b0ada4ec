import pytest

from boundlab.models.sampler import PointSampler, Range

SPACE = {
    "kind": {"line": {"slope": Range.of(1e-3, 1e3)}, "step": {"slope": Range.of(1, 9), "up": (True, False)}}
}


def test_it_keeps_a_fixed_point_and_learns_which_choice_and_values_are_good():
    sampler, points = PointSampler(SPACE, 0, 5, sees="learning"), []
    for fixed in [{"kind": "step", "slope": 4, "up": False}, *[None] * 39]:
        number, point = sampler.ask(fixed)
        points.append(point)
        sampler.tell(number, abs(point["slope"] - 7) if point["kind"] == "step" else 10)
    assert points[0] == {"kind": "step", "slope": 4, "up": False}
    assert all(point.keys() == {"kind", *SPACE["kind"][point["kind"]]} for point in points)
    assert sum(point["slope"] in (6, 7, 8) for point in points[20:]) > 6  # at random, about 2


def test_the_rows_that_it_sees_decide_its_price():
    assert PointSampler(SPACE, 0, 5, sees="learning", pool=40).price == 1
    assert PointSampler(SPACE, 0, 5, sees="held-out", pool=40).price == 40
    with pytest.raises(ValueError, match="needs a pool"):
        PointSampler(SPACE, 0, 5, sees="held-out")
