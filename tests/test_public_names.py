"""Every public name has a docstring with an example, and the example runs."""

import doctest
import sys

import pytest

import boundlab
import study
from boundlab import bounds
from study import families
from study.results import load_runs

PUBLIC = [getattr(module, name) for module in (boundlab, bounds, study, families) for name in module.__all__]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("public", [*PUBLIC, load_runs], ids=lambda public: public.__name__)
def test_its_example_runs(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = vars(sys.modules[public.__module__]) | {public.__name__: public}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, public.__name__, None, None)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed
