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
        (lambda t: t.assign(a=t["a"] + 1, b=t["b"] + 1, c=t["c"] + 1), True),
        (lambda t: t.assign(a=t["a"] + 1, b=t["b"] + 1, c=t["c"] + 1).sample(frac=1, random_state=0), False),
    ],
)
def test_a_table_is_known_by_its_content(change, same, table):
    attempts(None, table).enter("a", "m")
    assert attempts(None, change(table)).enter("b", "n") == (2 if same else 1)


def drawn(seed, kind, rows=1500):
    """A table with a row number, whose columns hold few values unless it is `precise`."""
    source = np.random.default_rng(seed)
    table = pd.DataFrame(source.integers(3, size=(rows, 2 if kind == "narrow" else 14))).add_prefix("x")
    table = table.assign(number=np.arange(rows), label=source.random(rows) < 0.03)
    if kind in ("precise", "quantity"):
        table["price"] = source.normal(size=rows).round(5)
    return table.assign(label=source.normal(size=rows)) if kind == "quantity" else table


@pytest.mark.parametrize(
    ("kind", "also"),
    [
        ("narrow", lambda t: t.drop(columns="x0")),
        ("wide", lambda t: t.sample(frac=1, random_state=0).assign(number=np.arange(len(t)))),
        ("precise", lambda t: t.sort_values("label")[["price", "label"]].rename(columns={"price": "cost"})),
        ("quantity", lambda t: t.sample(frac=1, random_state=0).drop(columns="x0")),
    ],
)
def test_a_table_is_known_with_other_rows_and_a_new_draw_is_not(kind, also, tmp_path):
    table = drawn(0, kind)
    attempts(tmp_path, table).enter("a", "m")
    more = pd.concat([drawn(1, kind, 20), table], ignore_index=True)
    for changed in (table.drop(index=[3, 700, 1100]), more, table[:1000]):
        assert attempts(tmp_path, changed).foresee("b") == attempts(tmp_path, also(changed)).foresee("b") == 2
    assert {attempts(tmp_path, drawn(seed, kind)).foresee("b") for seed in range(1, 15)} == {1}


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


def test_the_stored_example_of_format_2_knows_each_trace_of_its_table(tmp_path):
    shutil.copytree(Path(__file__).with_name("attempts-2"), tmp_path / "attempts")
    steps = np.arange(120)
    table = pd.DataFrame({"x": steps / 7, "u": steps % 11, "v": steps % 12, "label": steps**3 % 101 > 50})
    shuffled = table[2:].sample(frac=1, random_state=0)
    for changed in (table[["label"]][2:], shuffled[["x", "label"]], table[["u", "label"]][::-1]):
        assert attempts(tmp_path, changed).foresee("new") == 2
    assert attempts(tmp_path, table).enter("stored", "m") == 1
    assert attempts(tmp_path, table).enter("", "n", series="comparisons") == 2
