"""How many of a search's trials run at once."""

from types import SimpleNamespace

from boundlab.models.ensemble.budget import TimeBudget


def test_only_a_search_against_the_clock_goes_by_the_workers():
    engines = [SimpleNamespace(workers=lambda count=count: count) for count in (1, 8, 64)]
    assert [TimeBudget(engine, 10).at_once() for engine in engines] == [4, 8, 13]
    assert [TimeBudget(engine, 10, trials=100).at_once() for engine in engines] == [25, 25, 25]
