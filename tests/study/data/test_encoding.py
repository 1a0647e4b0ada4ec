"""A row's encoding depends on that row alone: not on its batch, its types or its file's format."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.blocks import read_blocks

CATEGORIES = [
    [1, 2, 30],
    [0.5, 2.0, 7.25],
    [True, False],
    ["01", "02", "x"],
    ["a", "B c", "é"],
    [2**53 + 1, 3],
]


def random_table(source, rows=24):
    columns = {
        f"c{n}": pd.Series(values, dtype=object).sample(rows, replace=True, random_state=source).to_numpy()
        for n, values in enumerate(CATEGORIES)
    }
    table = pd.DataFrame(columns).astype("category")
    table["number"] = source.integers(-5, 5, rows) * source.choice([1, 0.25])
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(source.integers(0, 900, rows), "D")
    return table.mask(source.random(table.shape) < 0.15).assign(filled=source.random(rows).round(3))


@pytest.mark.parametrize("seed", range(2))
def test_a_row_is_encoded_alike_alone_in_any_batch_and_through_every_format(seed, savers, write):
    source = np.random.default_rng(seed)
    table = random_table(source)
    fitted = Preprocessing.fit(table)
    expected = fitted(table)
    assert expected[:, 2 : 2 + sum(map(len, CATEGORIES))].sum() == table.filter(like="c").count().sum()
    for size in (1, 1, 2, 7, len(table)):
        rows = source.permutation(len(table))[:size]
        # As pandas would type these rows by themselves. Only its floats cannot hold the largest number.
        batch = pd.DataFrame(table.iloc[rows].astype(object).to_dict("list")).assign(
            c5=table["c5"].iloc[rows].astype(object).to_numpy()
        )
        for frame in (table.iloc[rows], batch):
            np.testing.assert_array_equal(fitted(frame), expected[rows])
        for name in ("plain.csv", "table.parquet", "book.xlsx"):
            saved = batch.assign(c5=batch["c5"].map(str, "ignore")) if name == "book.xlsx" else batch
            read = np.concatenate(
                [*map(fitted, read_blocks(write(savers[name](saved), name), fitted, rows=3))]
            )
            np.testing.assert_array_equal(read, expected[rows], name)


def test_values_never_seen_are_counted_over_the_whole_file(write, tmp_path):
    fitted, heard = Preprocessing.fit(pd.DataFrame({"member": ["yes", "no"], "n": [1, 2]})), []
    list(read_blocks(write("member,n\nY,1\nyes,2\n,3\nN,4\n"), fitted, rows=2, warn=heard.append))
    assert heard == [
        "In 2 of 4 rows, 'member' holds a value that the model never saw, such as 'Y' "
        f"({tmp_path}/table.csv, line 2). It is read as missing. The model knows 'no', 'yes'."
    ]


@pytest.mark.parametrize(("version", "as_text"), [(2, 0), (3, 1)])
def test_a_stored_preprocessing_encodes_as_it_was_certified(version, as_text):
    stored = json.loads(Path(__file__).with_name(f"preprocessing-{version}.json").read_text())
    rows = pd.DataFrame({"x": [3.0, 1.0], "grade": ["1", "1.0"]})
    assert Preprocessing.from_json(stored)(rows).tolist() == [[1, 1, 0], [-1, as_text, 0]]


def test_stored_words_and_units_encode_as_they_were_certified(write):
    fitted = Preprocessing.from_json(json.loads(Path(__file__).with_name("preprocessing-4.json").read_text()))
    [block] = read_blocks(write('x,say\n"$3,000","Good, not BAD!"\n'), fitted)
    np.testing.assert_allclose(fitted(block), [[1, 2.4, 3.2]], rtol=1e-6)


def test_stored_strays_and_gaps_encode_as_they_were_certified():
    fitted = Preprocessing.from_json(json.loads(Path(__file__).with_name("preprocessing-5.json").read_text()))
    rows = pd.DataFrame({"x": ["5", "3+"], "region": ["EU", None], "say": ["good", "None"]})
    rows["on"] = pd.to_datetime(["1970-01-16", None])
    assert fitted(rows).tolist() == [[2, 1, 0, 1, 0, 4, 0], [0, 0, 1, 0, 1, 0, 0]]
