"""Which attempts are on one table, and which number each gets."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boundlab.models.errors import InputError
from boundlab.models.ledger import Attempts


def attempts(runs, table):
    return Attempts(runs, table.drop(columns="label"), table["label"])


@pytest.mark.parametrize("on_disk", [True, False])
def test_only_the_same_request_with_the_same_model_is_free(on_disk, table, tmp_path):
    runs = tmp_path if on_disk else None
    entries = [("a", "m"), ("a", "m"), ("b", "m"), ("a", "n"), ("a", "m"), ("b", "m")]
    assert [attempts(runs, table).enter(*entry) for entry in entries] == [1, 1, 2, 3, 1, 2]
    assert [attempts(runs, table).foresee(request) for request in "abcc"] == [1, 2, 4, 4]
    assert bool(list(tmp_path.iterdir())) == on_disk


@pytest.mark.parametrize(
    ("change", "same"),
    [
        (lambda t: t.sample(frac=1, random_state=0).iloc[:, ::-1], True),
        (lambda t: t[["b", "label"]], True),
        (lambda t: t.assign(d=t["a"] * t["b"], c=t["c"] * 2, kind=t["kind"].astype("category")), True),
        (lambda t: t.rename(columns={"a": "x", "b": "y", "c": "z"}), True),
        (lambda t: t.assign(label=(t["label"] == "yes").astype(int), a=t["a"].astype("float32")), True),
        (lambda t: t.assign(label=np.random.default_rng(0).permutation(t["label"])), False),
        (lambda t: t.assign(a=t["a"] + 1, b=t["b"] + 1, c=t["c"] + 1), False),
    ],
)
def test_a_table_is_known_by_its_content(change, same, table):
    attempts(None, table).enter("a", "m")
    assert attempts(None, change(table)).enter("b", "n") == (2 if same else 1)


def test_wide_tables_of_few_values_are_not_confused():
    source, labels = np.random.default_rng(0), pd.Series(np.arange(40) % 2)
    for seed in range(3):
        inputs = pd.DataFrame(source.integers(2, size=(40, 300)) * (np.arange(300) % 3 == 0))
        assert Attempts(None, inputs, labels).enter(str(seed), "m") == 1


def test_commands_that_enter_at_once_get_a_number_each(table, tmp_path):
    with ThreadPoolExecutor(8) as pool:  # each opens the lock for itself, as a process does
        numbers = pool.map(lambda seed: attempts(tmp_path, table).enter(str(seed), "m"), range(24))
    assert sorted(numbers) == list(range(1, 25))


@pytest.mark.parametrize(("content", "words"), [("{", "is damaged"), ('{"format": 9}', "later Boundlab")])
def test_a_ledger_that_cannot_be_read_stops_the_attempt(content, words, table, tmp_path):
    attempts(tmp_path, table).enter("a", "m")
    next(tmp_path.glob("attempts/*.json")).write_text(content)
    with pytest.raises(InputError, match=words):
        attempts(tmp_path, table).foresee("b")


def test_the_stored_example_still_knows_its_table(tmp_path):
    shutil.copytree(Path(__file__).with_name("attempts-1"), tmp_path / "attempts")
    inputs = pd.DataFrame({"x": np.arange(30) / 7, "kind": ["u", "v", None] * 10})
    found = Attempts(tmp_path, inputs, pd.Series(["no", "yes"] * 15))
    assert (found.enter("new", "m"), found.enter("stored", "m")) == (2, 1)
    assert Attempts(tmp_path, inputs[["kind"]], pd.Series([0, 1] * 15)).foresee("third") == 3
