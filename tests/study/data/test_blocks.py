"""New rows must be encoded as the same rows were in training."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from boundlab.models.errors import InputError
from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.blocks import read_blocks
from study.data.formats import delimited
from study.data.sources import Sources


@pytest.fixture(scope="module")
def fitted(orders):
    return Preprocessing.fit(orders.drop(columns="late"))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 1)


def encoded(path, preprocessing, **options):
    return np.concatenate([preprocessing(block) for block in read_blocks(path, preprocessing, **options)])


def test_every_format_gives_the_training_encoding_in_even_blocks(orders, fitted, savers, write):
    shuffled = orders[orders.columns[::-1]].drop(columns="OrderID").rename(columns=str.upper).assign(extra=1)
    for name, save in savers.items():
        blocks = list(read_blocks(write(save(shuffled), name), fitted, rows=25))
        assert [len(block) for block in blocks] == [25, 25, 10], name
        np.testing.assert_array_equal(np.concatenate([*map(fitted, blocks)]), fitted(orders), name)


@pytest.mark.parametrize("zone", ["01", "1"])
def test_one_row_keeps_a_category_that_looks_like_a_number(zone, orders, fitted, savers, write):
    row = orders[orders["zone"] == zone][:1]
    for name, save in savers.items():
        np.testing.assert_array_equal(encoded(write(save(row), name), fitted), fitted(row), name)


def test_categories_and_truth_values_survive_another_formats_types(write):
    table = pd.DataFrame({"code": ["01", "02", None], "flag": [True, False, True]})
    fitted = Preprocessing.fit(table)
    for content in (table.assign(code=[1, 2, np.nan]).to_parquet(), table.to_csv(index=False)):
        np.testing.assert_array_equal(encoded(write(content), fitted), fitted(table))


def test_a_file_without_a_header_is_matched_by_position(orders, fitted, write):
    for table in (orders, orders.drop(columns="late"), orders[:1]):
        path = write(table.to_csv(index=False, header=False))
        np.testing.assert_array_equal(encoded(path, fitted, target_position=7), fitted(table))


def test_a_target_among_numbers_is_placed_only_by_what_is_known(write):
    fitted = Preprocessing.fit(table := pd.DataFrame({"a": [1, 3], "b": [2, 4]}))
    np.testing.assert_array_equal(encoded(write("yes,1,2\nno,3,4\n"), fitted), fitted(table))
    np.testing.assert_array_equal(encoded(write("1,0,2\n3,1,4\n"), fitted, target_position=1), fitted(table))
    with pytest.raises(InputError, match="has no header"):
        encoded(write("1,0,2\n3,1,4\n"), fitted)


def test_a_model_that_learnt_without_a_header_reads_such_files(write):
    path = write("0,1,2\n1,3,5\n0,4,4\n".replace("0,", "7,"))
    inputs = Sources(target="column_1").load(str(path)).inputs
    fitted = Preprocessing.fit(inputs)
    for text in ("7,1,2\n1,3,5\n7,4,4\n", "1,2\n3,5\n4,4\n", "u,v\n1,2\n3,5\n4,4\n"):
        np.testing.assert_array_equal(encoded(write(text), fitted), fitted(inputs))


def test_a_single_column_keeps_its_missing_values_and_decimal_commas(write):
    fitted = Preprocessing.fit(table := pd.DataFrame({"x": [1.5, np.nan, 4]}))
    for text in (table.to_csv(index=False), "X\n1,5\nNA\n4\n\n", "1.5\n?\n4\n"):
        np.testing.assert_array_equal(encoded(write(text), fitted), fitted(table))


def test_images_need_no_labels(write):
    images = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), dtype=np.uint8)
    np.savez(content := io.BytesIO(), x=images)
    flat = pd.DataFrame(images.transpose(0, 3, 1, 2).reshape(5, -1)).add_prefix("pixel")
    fitted = Preprocessing.fit(flat, pooled=True)
    np.testing.assert_array_equal(encoded(write(content.getvalue(), "new.npz"), fitted), fitted(flat))


def test_a_later_block_settles_what_the_first_leaves_open(small_blocks, write):
    fitted = Preprocessing.fit(pd.DataFrame({"x": [1.0], "on": pd.to_datetime(["2024-01-01"])}))
    path = write("x;on\n" + "1,250;02/03/2024\n" * 200 + "0,5;02/13/2024\n")
    table = pd.concat(read_blocks(path, fitted))
    assert table.iloc[0].tolist() == [1.25, pd.Timestamp("2024-02-03")]
    assert len(table) == 201


def test_quoted_line_breaks_may_cross_blocks(small_blocks, write):
    table = pd.DataFrame({"x": range(600), "say": ["a\n\nb,\n" + "c" * 30, "d", 'e"'] * 200})
    fitted = Preprocessing.fit(table)
    np.testing.assert_array_equal(encoded(write(table.to_csv(index=False)), fitted), fitted(table))
    encoded(write(table.to_csv(index=False) + "many,d\n"), fitted, warn=(heard := []).append)
    assert "line 1202" in heard[0]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("items", "3+"),
        ("price", "inf"),
        ("price", "1e999"),
        ("price", "5 kg"),
        ("placed", "soon"),
        ("placed", "01/02/2024"),
    ],
)
def test_a_cell_that_cannot_be_read_is_missing_and_said(column, cell, orders, fitted, write):
    for rows in (orders[:1], orders[:5]):
        path = write(
            rows.astype(str).assign(**{column: [cell, *rows[column].astype(str)[1:]]}).to_csv(index=False)
        )
        found = encoded(path, fitted, warn=(heard := []).append)
        np.testing.assert_array_equal(
            found, fitted(rows.assign(**{column: rows[column].mask(rows.index == 0)}))
        )
        assert f"In 1 of {len(rows)} rows, {column!r}" in heard[-1] and "line 2" in heard[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("price,zone,placed,items\n", "no rows"),
        ("prise,zone,placed,items\n1,a,,2\n", "no column 'price'.*If 'prise' is"),
        ("a,b,c,d,e,f,g\n1,2,3,4,,6,7\n", "no column 'price', nor 3 more"),
        ("price,Price,PRICE ,zone,placed,items,items\n1,1,1,a,,2,2\n", "two columns called 'items'"),
        ("price,zone,placed,items\n" + "1,a,,few\n" * 20, "line 2: 'few' in column 'items'"),
        ("price,zone,placed,items\n1,a,,2\n1,a\n", "line 3: 2 cells"),
        ("1,2,3\n", "has no header"),
    ],
)
def test_rows_that_would_be_misread_are_refused(text, message, fitted, write):
    with pytest.raises(InputError, match=message):
        encoded(write(text), fitted)


@pytest.mark.parametrize("name", ["rows.csv.gz", "rows.parquet"])
def test_memory_does_not_grow_with_the_file(name, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 2**16)
    monkeypatch.setattr("study.data.files._CHUNK", 2**16)
    monkeypatch.setattr("study.data.formats.parquet._BLOCK_CELLS", 2**13)
    table = pd.DataFrame(np.random.default_rng(0).random((100_000, 2)), columns=["a", "b"])
    fitted, peaks = Preprocessing.fit(table[:9]), []
    for rows in (10_000, 100_000):
        if (path := tmp_path / name).suffix == ".gz":
            table[:rows].to_csv(path, index=False, compression={"method": "gzip", "compresslevel": 1})
        else:
            table[:rows].to_parquet(path, use_dictionary=False, data_page_size=2**14)
        before = pa.total_allocated_bytes()
        tracemalloc.start()
        arrow = max(pa.total_allocated_bytes() - before for _ in read_blocks(path, fitted))
        peaks.append(arrow + tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
