import gzip

import pandas as pd
import pytest

from boundlab.models.errors import InputError
from study.data.sources import Sources
from tests.datasets import dataset_of

SAVED = {
    "plain": lambda t: t.to_csv(index=False).encode(),
    "parquet": lambda t: t.to_parquet(),
    "tabs": lambda t: t.to_csv(index=False, sep="\t").encode(),
    "semicolons and decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda t: t.to_csv(index=False, decimal=",").encode(),
    "bom and crlf": lambda t: t.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "utf-16": lambda t: t.to_csv(index=False).encode("utf-16"),
    "gzip": lambda t: gzip.compress(t.to_csv(index=False).encode()),
    "latin-1 title": lambda t: ("Résumé, 2024\nall rows,,,,\n\n" + t.to_csv(index=False)).encode("latin-1"),
    "empty rows": lambda t: t.to_csv(index=False).replace("\n", "\n,,,,\n\n").encode(),
    "spaces": lambda t: t.to_csv(index=False).replace(",", " , ").encode(),
    "trailing delimiter": lambda t: t.to_csv(index=False).replace("\n", ",\n").encode(),
    "delimiter after rows only": lambda t: (
        t.to_csv(index=False).replace("\n", ",\n").replace(",\n", "\n", 1).encode()
    ),
    "row numbers": lambda t: t.to_csv(na_rep="N/A").encode(),
    "letter case": lambda t: t.to_csv(index=False).replace("yes", "YES", 3).encode(),
}


@pytest.fixture
def load(tmp_path):
    def read(content, target=None, name="table.csv"):
        (tmp_path / name).write_bytes(content)
        return Sources(target=target).load(tmp_path / name)

    return read


@pytest.mark.parametrize("way", SAVED)
def test_a_table_is_the_same_however_it_was_saved(way, table, load):
    assert load(SAVED[way](table)).description == dataset_of("table", table).description


def test_a_table_without_a_header_keeps_its_first_row(table, load):
    dataset = load(table.to_csv(index=False, header=False).encode())
    assert dataset.inputs["column_1"].tolist() == table["a"].tolist()


def test_the_fingerprint_sees_every_value_and_the_choice_of_target(table):
    edited = [
        table.assign(a=table["a"].mask(table.index == 399, 0.5)),
        table.assign(kind=table["kind"][::-1].values),
    ]
    variants = [dataset_of("t", t) for t in (table, *edited)] + [dataset_of("t", table, " KIND")]
    assert len({dataset.description.fingerprint for dataset in variants}) == 4


def test_rows_without_a_target_are_dropped_and_counted(table):
    dataset = dataset_of("t", table.assign(label=table["label"].mask(table.index < 7)))
    assert dataset.description.rows == 393
    assert dataset.warnings[0].startswith("Left out 7 rows with no target")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no table"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3,4\n5,6,7\n", "line 4: 3 cells"),
        (b"a,b,c\n1,2,3\n3,4,5\n5,6\n", "line 4: 2 cells"),
        (b"a,a,b\n1,2,3\n", "two columns called 'a'"),
        (b"a,b\n1,0\ninf,1\n", "'a' is infinite in data row 2"),
        (b"a;b\n1,234;0\n5,678;1\n", "may mark decimals or thousands"),
        ("a,b\n$5,0\n€6,1\n".encode(), "line 3: '€6' in column 'a' is not in '\\$'"),
        (b"a,b\n" + b"".join(b"%d,1\n" % n for n in range(20)) + b"Total,20\n1,1\n", "line 22: 'Total'"),
        (b"PAR1 cut short", "not a whole Parquet file"),
        (b"PK\x03\x04", "Save it in one of those formats"),
        (gzip.compress(b"a,b\n1,2\n")[:-5], "cannot read"),
        (bytes(range(256)) * 2 + bytes(8), "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_would_be_misread_is_refused(content, message, load):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_parquet_column_of_lists_is_refused(load):
    with pytest.raises(InputError, match="holds lists"):
        load(pd.DataFrame({"a": [[1], [2]], "b": [0, 1]}).to_parquet())


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        ("cat NA dog N/A NULL none", ["cat", "dog", "none"]),
        ("YES NA NO", ["YES", "NO"]),
        ("EU NA AS nan", ["EU", "NA", "AS"]),
        ("007 010 123", ["007", "010", "123"]),
        ("1 -1 NA", ["1", "-1"]),
    ],
)
def test_labels_keep_their_spelling_and_words_for_a_gap_are_none(labels, kept, load):
    rows = "".join(f"{number},{label}\n" for number, label in enumerate(labels.split()))
    assert list(map(str, load(f"x,y\n{rows}".encode()).target)) == kept


def test_a_row_of_totals_is_not_data_but_a_category_of_that_name_is(load):
    assert load(b"shop,x,y\na,1,2\nb,3,4\nTotal,4,6\n").target.tolist() == [2, 4]
    assert load(b"kind,x,y\ntotal,1,2\npart,3,4\ntotal,4,6\n").target.tolist() == [2, 4, 6]
    assert load(b"kind,x,y\nmax,1,2\nmax,3,4\nmean,4,6\n").target.tolist() == [2, 4, 6]


def test_an_unclosed_quote_does_not_swallow_rows(load):
    with pytest.raises(InputError, match=r"line 3: .* unclosed quote"):
        load(b'x,y\n1,a\n2,"b\n3,a\n4,b\n')


@pytest.mark.parametrize(
    ("labels", "kept", "warning"),
    [
        ("2.5 2.50 3", ["2.5", "2.50", "3"], "look alike"),
        ("1 None 2", ["1", "2"], "counts 'None' as no target"),
        ("Mild None Severe", ["Mild", "None", "Severe"], ""),
        ("EMEA NA APAC", ["EMEA", "NA", "APAC"], ""),
        ("cat NA dog", ["cat", "dog"], "counts 'NA' as no target"),
        ("100000000000000001 100000000000000002", ["100000000000000001", "100000000000000002"], ""),
        ("yes yes YES no", ["yes", "yes", "yes", "no"], "counted as one: 'YES', 'yes'"),
        ("yes Y no", ["yes", "Y", "no"], "look alike"),
    ],
)
def test_labels_are_kept_as_typed_or_a_warning_says_what_was_done(labels, kept, warning, load):
    rows = "".join(f"{number},{label}\n" for number, label in enumerate(labels.split()))
    dataset = load(f"x,y\n{rows}".encode())
    assert list(map(str, dataset.target)) == kept
    assert warning in " ".join(dataset.warnings) if warning else not dataset.warnings


@pytest.mark.parametrize(
    ("values", "numbered"),
    [
        (range(1, 401), True),
        (range(5000, 3000, -5), True),
        ([n * 37 % 401 for n in range(400)], True),
        ([n * n * 7919 % 1_000_003 for n in range(400)], False),
    ],
)
def test_row_numbers_are_known_by_what_they_hold(values, numbered, table):
    dataset = dataset_of("t", table.assign(Lfd=values), "label")
    assert dataset.description.numbered == numbered == any("row number" in note for note in dataset.notes)
