"""Kinds of column, stray cells, rows as records, and a user's transformer."""

import base64
import io
import json
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import skops.io
from pandas._libs.parsers import STR_NA_VALUES
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from boundlab.models.errors import InputError
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.schema import Schema

ROWS = np.arange(40)
ANGLES = """
import numpy as np
import pandas as pd
from boundlab.models.tabular.encoders.base import Encoder

class Angles(Encoder):
    kind = "angle"

    @classmethod
    def accepts(cls, column, task):
        return str(column.name).endswith("_degrees")

    def encode(self, table):
        turns = np.radians(table[self.columns].apply(pd.to_numeric, errors="coerce").to_numpy(float))
        return np.nan_to_num(np.hstack([np.sin(turns), np.cos(turns)]))
"""
USE_ANGLES = """
import json, sys
from boundlab.models.tabular import encoders
encoders.__path__.append(sys.argv[1])
from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.blocks import read_blocks
from study.data.options import FileOptions
from study.data.sources import Sources
data = Sources(options=FileOptions(types={"tilt": "angle"})).load(sys.argv[2])
stored = Preprocessing.from_json(Preprocessing.fit(data.inputs, reading=data.reading).to_json())
rows = stored(next(read_blocks(sys.argv[2], stored)))
print(json.dumps([data.kinds, stored.width, rows.round(3).tolist()]))
"""


def stored(fitted):
    return Preprocessing.from_json(json.loads(json.dumps(fitted.to_json())))


def test_a_new_kind_of_column_is_one_file(tmp_path):
    (tmp_path / "angles.py").write_text(ANGLES)
    (tmp_path / "t.csv").write_text("wind_degrees,x,tilt,y\n90,1,0,a\n180,3,,b\n")
    printed = subprocess.check_output([sys.executable, "-c", USE_ANGLES, tmp_path, tmp_path / "t.csv"])
    kinds = {"wind_degrees": "angle", "x": "number", "tilt": "angle"}
    assert json.loads(printed) == [kinds, 5, [[-1, 1, 0, 0, 1], [1, 0, -1, 0, 0]]]


@pytest.mark.parametrize("cells", [True, False])
@pytest.mark.parametrize(
    ("column", "stray"),
    [
        ((ROWS % 3).astype(str), "3+"),
        ([f"{n}.5 kg" for n in ROWS], "200 lb"),
        ([f"{n % 28 + 1}/01/2024" for n in ROWS + 12], "soon"),
    ],
    ids=["numbers", "units", "dates"],
)
def test_a_stray_in_a_certification_row_shapes_nothing_and_is_read_as_when_served(column, stray, cells):
    def fit(table):
        typed, reading = Schema("row", cells=cells).apply(table)
        return typed, stored(Preprocessing.fit(typed[:30], reading=reading, classes=True))

    clean = pd.DataFrame({"v": pd.Series(column, dtype="str")})
    later = clean.mask(clean.index.to_numpy()[:, None] == 35, stray)
    (typed, fitted), (_, unspoilt) = fit(later), fit(clean if cells or stray != "3+" else clean.astype(int))
    assert fitted.encoders == unspoilt.encoders
    assert not fitted(typed)[35].any()
    for model in (fitted, unspoilt):
        with pytest.warns(UserWarning, match="It is read as missing"):
            np.testing.assert_array_equal(model(typed_rows(later[35:36], model)), fitted(typed)[35:36])
        np.testing.assert_array_equal(model(typed_rows(later[:35], model)), fitted(typed)[:35])


def test_a_stray_that_a_model_learns_from_is_a_category():
    typed, reading = Schema("row", cells=True).apply(pd.DataFrame({"v": ["0", "1", "2", "3+"] * 10}))
    assert Preprocessing.fit(typed, reading=reading)(typed[3:4]).tolist() == [[0, 0, 0, 1]]


@pytest.mark.parametrize(
    "cell", [[1, 2], {"a": 1}, b"\xff", np.inf, "x" * 999, pd.Timestamp(0), 10**400], ids=type
)
def test_no_cell_is_refused(cell):
    table = pd.DataFrame({"n": ROWS / 2, "c": ["a", "b"] * 20, "on": pd.date_range("2020", periods=40)})
    fitted = Preprocessing.fit(table.assign(say=[f"one of the {n} best" for n in ROWS]), classes=True)
    with warnings.catch_warnings(action="ignore"):
        assert np.isfinite(fitted(typed_rows([dict.fromkeys(fitted.columns, cell)], fitted))).all()


def test_what_a_servers_csv_reader_loses_makes_no_difference():
    words = sorted(STR_NA_VALUES - {""})
    table = pd.DataFrame({"region": [*words, "EU", None], "n": 1})
    for rows in (table, table[table["region"].isin(["NA", "EU"])], table[-2:]):
        fitted = stored(Preprocessing.fit(pd.concat([rows, rows])))
        lost = pd.read_csv(io.StringIO(table.to_csv(index=False)))
        np.testing.assert_array_equal(fitted(lost), fitted(table))
        assert len(np.unique(fitted(table), axis=0)) == 2
    assert Preprocessing.fit(table[table["region"].isin(["NA", "None"])], keep_all=True).width == 3


def test_records_are_read_by_name():
    table = pd.DataFrame({"debt": [1.0, 5.0], "age": [30, 20], "code": ["01", "1"]})
    fitted, new = Preprocessing.fit(table), table[["code", "age", "debt"]].assign(other=[[1], [2]])
    for given in (
        new.to_dict("records"),
        new.to_dict("list"),
        new.to_dict(),
        [row for _, row in new.iterrows()],
    ):
        np.testing.assert_array_equal(fitted(typed_rows(given, fitted)), fitted(table))
    np.testing.assert_array_equal(fitted(typed_rows(table.iloc[1].to_dict(), fitted)), fitted(table[1:]))
    with pytest.raises(InputError, match="Did you mean 'dept'"):
        typed_rows([{"dept": 1, "age": 2, "code": "1"}], fitted)


def test_a_gp_can_have_one_input_for_each_column_in_its_place():
    table = pd.DataFrame(
        {"id": ROWS, "on": pd.date_range("2020", periods=40), "wait": pd.to_timedelta(ROWS, "min")}
    )
    fitted = stored(Preprocessing.fit(table, as_given=True))
    assert [each.name for each in fitted.inputs] == list(table)
    expected = np.column_stack([ROWS, (ROWS - ROWS.mean()) / ROWS.std(), 60 * ROWS])
    np.testing.assert_allclose(fitted.unscaled(table), expected)


def test_a_transformer_learns_from_the_given_rows_alone_and_is_stored():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 5)), columns=[*"abcde"]).assign(
        k=["u", "v"] * 20
    )
    labels = np.where(ROWS < 20, table["b"] > 0, table["d"] > 0)
    given = make_column_transformer((SelectKBest(k=1), [*"abcde"]), (OneHotEncoder(), ["k"]))
    fitted = stored(Preprocessing.fit(table[:20], transformer=given, labels=labels[:20]))
    output = np.column_stack([table["b"], table["k"] == "u", table["k"] == "v"])
    np.testing.assert_allclose(fitted(table), StandardScaler().fit(output[:20]).transform(output), atol=1e-6)
    assert not hasattr(given, "transformers_") and fitted.columns == list(table)
    with pytest.warns(UserWarning, match="refuses 1 of 40 rows"):
        spoilt = fitted(table.assign(k=table["k"].mask(ROWS == 7, "new")))
    np.testing.assert_array_equal(spoilt, np.where(ROWS[:, None] == 7, 0, fitted(table)))


def test_a_transformer_learns_nothing_from_row_numbers():
    table = pd.DataFrame({"line": ROWS, "x": ROWS % 3})
    named = make_column_transformer(("passthrough", ["line", "x"]))
    fitted = stored(Preprocessing.fit(table, classes=True, transformer=named))
    assert fitted.columns == ["x"] and "'line'" in fitted.left_out()[0]
    assert not fitted(table[["x"]])[:, 0].any()


def centred(rows):
    return rows - rows.mean()


def doubled(rows):
    return 2 * rows


def test_a_transformer_with_code_or_that_mixes_rows_is_refused():
    table = pd.DataFrame({"x": ROWS / 2})
    with pytest.raises(InputError, match="other values alone"):
        Preprocessing.fit(table, transformer=FunctionTransformer(centred))
    with pytest.raises(InputError, match="doubled"):
        Preprocessing.fit(table, transformer=FunctionTransformer(doubled)).to_json()
    content = Preprocessing.fit(table, transformer=SimpleImputer()).to_json()
    content["transformer"]["skops"] = base64.b64encode(skops.io.dumps(FunctionTransformer(np.load))).decode()
    with pytest.raises(ValueError, match=r"numpy\.load"):
        Preprocessing.from_json(content)
