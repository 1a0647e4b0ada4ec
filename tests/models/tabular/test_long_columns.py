"""The quick ways through long columns of text give what the plain ones do."""

import hashlib
import json

import pandas as pd
import pytest

from boundlab.models.tabular.columns import texts
from boundlab.models.tabular.fingerprint import fingerprint

ASCII = [f"{letter}A{letter}" for letter in map(chr, range(128))]


@pytest.mark.parametrize("step", [2, 100])
def test_a_fingerprint_hashes_texts_as_json(step, monkeypatch):
    monkeypatch.setattr("boundlab.models.tabular.fingerprint._STEP", step)
    for cell in [*ASCII, "é", '", "', "", None]:
        cells = ["plain", cell, "b c"]
        column = pd.concat([pd.Series(part, dtype="str", name="x") for part in (cells[:1], cells[1:])])
        expected = hashlib.sha256((json.dumps(["x", 3]) + json.dumps(cells)).encode())
        assert fingerprint(pd.DataFrame(), column, {}) == expected.hexdigest()


@pytest.mark.parametrize("odd", ["", "Stra\N{LATIN SMALL LETTER SHARP S}e"])
def test_a_category_does_not_depend_on_the_length_of_its_column(odd):
    short = pd.Series([*ASCII, " ", None, odd], dtype="str", name="x")
    pd.testing.assert_series_equal(texts(pd.concat([short] * 10)).iloc[: len(short)], texts(short))
