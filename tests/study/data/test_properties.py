"""Random tables come back as they were saved, and damaged files give a message."""

import contextlib
import csv
import random

import numpy as np
import pandas as pd
import pytest

from boundlab.models.errors import InputError
from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.blocks import read_blocks
from study.data.options import encoding_of
from study.data.sources import Sources
from tests.datasets import dataset_of

WORDS = ["north", "Süd", "a, b", 'say "hi"', "x;y", "two\nlines", "@sum", "né"]
SCRAPS = [
    *',;\t"\n\r %$.-e\0\x1a',
    "1,5",
    "Total",
    "inf",
    "\\N",
    "2024-13-01",
    "1e999",
    "é",
    "@data",
    "{",
    "",
]


def random_table(source):
    rows = source.integers(30, 60)
    makers = [
        lambda: source.normal(size=rows).round(2) * 4.0 ** source.integers(0, 8),
        lambda: source.integers(-5, 5000, rows).astype(float),
        lambda: source.choice(WORDS, rows),
        lambda: pd.Timestamp("2020-01-01") + pd.to_timedelta(source.integers(0, 2000, rows), "D"),
    ]
    table = pd.DataFrame(
        {f"col {n}": makers[source.integers(4) if n else 0]() for n in range(source.integers(2, 6))}
    )
    return table.mask(source.random(table.shape) < 0.05).assign(label=source.choice(WORDS[:4], rows))


@pytest.mark.parametrize("seed", range(16))
def test_a_random_table_is_the_same_in_every_format_and_dialect(seed, savers, write):
    source, pick = np.random.default_rng(seed), random.Random(seed).choice
    table = random_table(source)
    text = table.to_csv(
        index=False,
        sep=pick(",;\t|"),
        decimal=pick(".,"),
        quoting=pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        lineterminator=pick(["\n", "\r\n"]),
        na_rep=pick(["", "?"]),
        date_format=pick(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"]),
    )
    dialect = (pick(["", "My table\n\n"]) + text + pick(["", "\n", "\nSource: us\n"])).encode(
        pick(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
    )
    other = pick(["table.parquet", "rows.jsonl", "book.xlsx", "packed.csv.gz"])
    expected, fitted = dataset_of("t", table), Preprocessing.fit(table.iloc[:, :-1])
    for path in (write(dialect), write(savers[other](table), other)):
        assert Sources().load(str(path)).description.fingerprint == expected.description.fingerprint, path
        np.testing.assert_array_equal(fitted(next(read_blocks(path, fitted))), fitted(table))


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_file_gives_a_table_or_a_message(seed, orders, savers, write):
    source, fitted = random.Random(seed), Preprocessing.fit(orders.iloc[:, :-1])
    for name in list(savers) * 2:
        content = bytearray(savers[name](orders[: source.choice([1, 3, 14])]))
        for _ in range(source.randint(1, 6)):
            place = source.randrange(len(content) + 1)
            content[place : place + source.choice([0, 1, 5, 60])] = source.choice(
                SCRAPS
            ).encode() * source.randint(1, 3)
        path = write(bytes(content), name)
        with contextlib.suppress(InputError):
            assert Sources().load(str(path)).description.rows
        with contextlib.suppress(InputError):
            assert all(np.isfinite(fitted(block)).all() for block in read_blocks(path, fitted))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_short_samples_of_text_decode_as_they_were_written(encoding):
    source = random.Random(0)
    for _ in range(50):
        text = "a,b\n" + "".join(source.choices([*"éßñ€°±", "x", "12", "1.5", ",", "\n", " ", "word"], k=20))
        assert (content := text.encode(encoding)).decode(encoding_of(content)) == text
