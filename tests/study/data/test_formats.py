"""xlsx, ARFF and npz files, and the limits on a table's size."""

import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from boundlab.models.errors import InputError
from study.data import limits
from study.data.sources import Sources
from tests.datasets import dataset_of
from tests.study.data.conftest import read_contents

IMAGES = np.random.default_rng(0).integers(0, 256, (8, 3, 5, 6), dtype=np.uint8)
LABELS = np.arange(8) % 3


def npz(**arrays):
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()


def test_every_kind_of_column_is_the_same_in_every_format(orders, savers, write):
    expected = dataset_of("t", orders).description.fingerprint
    for name, save in savers.items():
        assert Sources().load(str(write(save(orders), name))).description.fingerprint == expected, name


def test_what_happens_to_each_column_is_reported(orders, savers, write):
    notes = Sources().load(str(write(savers["german.csv"](orders)))).notes
    for words, names in {
        "day-first": "'placed'",
        "identifier": "'OrderID', 'reference'.",
        "empty": "'remark'.",
        "Missing": "'price', 'placed'.",
        "categories": "'zone'.",
    }.items():
        assert any(words in note and names in note for note in notes), words


def test_a_workbooks_table_is_found_behind_a_cover_sheet_and_a_title(write):
    book = openpyxl.Workbook()
    book.active.append(["Made by", "me"])
    sheet = book.create_sheet("rows")
    for row in (["Results"], [], [None, "a", "b", "ok"], [None, 1, " 2.5", True], [None, 3, "#N/A", False]):
        sheet.append(row)
    book.save(content := io.BytesIO())
    read = read_contents(write(content.getvalue(), "book.xlsx"))
    table, notes = read.table, read.notes
    assert table.fillna(-1).to_dict("list") == {"a": [1, 3], "b": [2.5, -1], "ok": ["True", "False"]}
    assert "sheet 'rows'" in notes[0]
    with pytest.raises(InputError, match="not a whole xlsx"):
        read_contents(write(content.getvalue()[:-200], "book.xlsx"))


def test_sparse_arff_leaves_out_zeros_and_first_categories(write):
    header = "@relation r\n@attribute a integer\n@attribute b numeric\n@attribute c {01, 'x y'}\n@data\n"
    table = read_contents(write(header + "{0 1.5, 2 'x y'}\n{1 ?}\n{}\n", "sparse.txt")).table
    assert table.astype(object).fillna(-1).to_numpy().tolist() == [
        [1.5, 0, "x y"],
        [0, -1, "01"],
        [0, 0, "01"],
    ]
    for row in ("1,2,z", "1,2", "1,5%,01", "1,5%"):
        with pytest.raises(InputError, match=r"not valid ARFF.* line 7"):
            read_contents(write(f"{header}1,2,01\n{row}\n", "bad.arff"))


@pytest.mark.parametrize(
    ("arrays", "shape"),
    [
        ({"x": IMAGES, "y": LABELS}, (3, 5, 6)),
        ({"images": IMAGES.transpose(0, 2, 3, 1), "labels": LABELS[:, None]}, (3, 5, 6)),
        ({"X": IMAGES.reshape(8, 15, 6), "y": np.eye(3)[LABELS]}, (1, 15, 6)),
        ({"arr_0": IMAGES.reshape(8, -1), "arr_1": LABELS.astype(">i4")}, None),
    ],
)
def test_images_become_columns_in_channel_height_width_order(arrays, shape, write):
    dataset = Sources().load(str(write(npz(**arrays), "a.npz")))
    assert (dataset.description.image_shape, dataset.description.test_rows) == (shape, None)
    np.testing.assert_array_equal(dataset.inputs.to_numpy(), IMAGES.reshape(8, -1), strict=True)
    assert dataset.target.tolist() == LABELS.tolist()


def test_test_arrays_become_the_last_rows(write):
    words = np.array([b"cat", b"dog", b"emu"])[LABELS]
    content = npz(x_test=IMAGES[5:], y_test=words[5:], x_train=IMAGES[:5], y_train=words[:5])
    dataset = Sources().load(str(write(content, "a.npz")))
    assert (dataset.description.test_rows, dataset.target[7]) == (3, "dog")
    np.testing.assert_array_equal(dataset.inputs, IMAGES.reshape(8, -1))


def test_a_stated_shape_describes_a_table_and_settles_an_array(write):
    flat = write(pd.DataFrame(IMAGES.reshape(8, -1)).add_prefix("p").assign(y=LABELS).to_parquet())
    assert Sources(image_shape=(3, 5, 6)).load(str(flat)).description.image_shape == (3, 5, 6)
    with pytest.raises(InputError, match="does not fit"):
        Sources(image_shape=(1, 5, 6)).load(str(flat))
    bands = np.arange(8 * 5 * 6 * 7).reshape(8, 5, 6, 7)
    path = str(write(npz(x=bands, y=LABELS), "a.npz"))
    assert Sources(image_shape=(7, 5, 6)).load(path).inputs.iloc[0, :2].tolist() == [0, 7]
    with pytest.raises(InputError, match="where the channels are"):
        Sources().load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npz(x=IMAGES), "holds the arrays x"),
        (npz(x=IMAGES, y=LABELS[:5]), "one label for each of the 8 rows"),
        (npz(x=IMAGES, y=LABELS.astype(object)), "pickled"),
        (npz(x=IMAGES.astype(str), y=LABELS), "must hold numbers"),
        (npz(x=IMAGES, y=LABELS)[:-30], "not a whole npz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays_are_refused(content, message, write):
    with pytest.raises(InputError, match=message):
        read_contents(write(content, "a.npz"))


@pytest.mark.parametrize(("limit", "most"), [("ROWS", 50), ("COLUMNS", 5), ("CELLS", 300)])
def test_every_format_keeps_to_the_limits(limit, most, orders, savers, write, monkeypatch):
    monkeypatch.setattr(limits, f"MOST_{limit}", most)
    files = {name: save(orders) for name, save in savers.items()}
    for name, content in (files | {"a.npz": npz(x=np.ones((60, 7)), y=np.ones(60))}).items():
        with pytest.raises(InputError, match=f"more than {most} {limit.lower()}"):
            read_contents(write(content, name))


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.csv", "a,b,c\n" + "1,2,3\n" * 4), ("t.jsonl", "".join(f'{{"{key}": 1}}\n' for key in "abcd"))],
)
def test_one_cell_too_many_is_refused_before_a_table_is_made(name, text, write, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 11)
    monkeypatch.delattr(pd, "concat")
    with pytest.raises(InputError, match="more than 11 cells"):
        read_contents(write(text.encode(), name))


def test_reading_imports_neither_torch_nor_ray(orders, savers, write):
    code = (
        "import sys, study.data.blocks; from study.data.sources import Sources;"
        "[Sources().load(path) for path in sys.argv[1:]];"
        "print(sorted({'mlflow', 'ray', 'sklearn', 'torch'} & set(sys.modules)))"
    )
    paths = [write(save(orders), name) for name, save in savers.items()]
    assert subprocess.check_output([sys.executable, "-c", code, *paths], text=True).strip() == "[]"
