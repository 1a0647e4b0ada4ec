import gzip
import io

import numpy as np
import pandas as pd
import pytest

from study.data.options import FileOptions
from study.data.tables import Contents


def read_contents(path):
    return Contents.of_file(path, FileOptions()).typed(str(path), FileOptions())


def _xlsx(table):
    table.to_excel(content := io.BytesIO(), index=False)
    return content.getvalue()


def _arff(table):
    kinds = {"f": "real", "i": "integer", "M": 'date "dd/MM/yyyy"'}
    lines = ["% a comment", "@RELATION my table"]
    lines += [f"@Attribute\t'{name}'\t{kinds.get(c.dtype.kind, 'string')}" for name, c in table.items()]
    rows = table.to_csv(index=False, header=False, na_rep="?", date_format="%d/%m/%Y")
    return "\n".join([*lines, "@data", rows]).encode()


@pytest.fixture(scope="session")
def savers():
    """Ways to save a table, by the name of the file."""
    return {
        "plain.csv": lambda t: t.to_csv(index=False).encode(),
        "quoted.csv": lambda t: t.to_csv(index=False, quoting=1).encode(),
        "german.csv": lambda t: (
            "Übersicht\r\n\r\n" + t.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
        ).encode("latin-1"),
        "windows.tsv": lambda t: t.to_csv(index=False, sep="\t", date_format="%d %b %Y").encode("utf-16"),
        "packed.csv.gz": lambda t: gzip.compress(t.to_csv(index=False).encode()),
        "rows.jsonl": lambda t: t.to_json(orient="records", lines=True, date_format="iso").encode(),
        "table.parquet": lambda t: t.to_parquet(),
        "book.xlsx": _xlsx,
        "weka.arff": _arff,
        "weka.arff.gz": lambda t: gzip.compress(_arff(t)),
    }


@pytest.fixture(scope="session")
def orders():
    """A table with every kind of column."""
    random, rows = np.random.default_rng(0), 60
    table = pd.DataFrame(
        {
            "OrderID": random.permutation(rows) + 1000,
            "reference": [f"R-{number:x}" for number in random.permutation(rows)],
            "price": random.gamma(2, 10, rows).round(2),
            "zone": random.choice(["01", "1", "north"], rows),
            "placed": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
            "remark": np.nan,
            "items": random.integers(1, 9, rows),
            "late": random.choice(["yes", "no"], rows),
        }
    )
    table.loc[10:19, "price"] = np.nan
    table.loc[7, ["zone", "placed"]] = None
    return table


@pytest.fixture
def write(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save
