import pandas as pd
import pytest

from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.blocks import read_blocks
from study.data.sources import Sources
from tests.study.data.conftest import read_contents

MOMENTS = pd.Series(pd.to_datetime(["2024-03-04 00:05", "1999-12-31 12:30", None, "2021-09-01 23:59"]))


def column_of(texts, write):
    read = read_contents(write(pd.DataFrame({"on": texts, "n": 1}).to_csv(index=False)))
    return read.table["on"], " ".join(read.notes)


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%y %H:%M:%S",
        "%d-%b-%Y %H:%M",
        "%A, %B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_dates_are_read_as_strftime_wrote_them(pattern, write):
    assert column_of(MOMENTS.dt.strftime(pattern), write)[0].tolist() == MOMENTS.tolist()


def test_an_offset_gives_the_same_instant_as_parquets_time_zone(write):
    zoned = MOMENTS.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    assert column_of(zoned, write)[0].tolist() == MOMENTS.tolist()
    assert (
        read_contents(write(pd.DataFrame({"on": zoned, "n": 1}).to_parquet())).table["on"].tolist()
        == MOMENTS.tolist()
    )


@pytest.mark.parametrize(
    ("texts", "note"),
    [
        (["01/01/2024", "01/02/2024"], "line 3: '01/02/2024' in column 'on' may have the day or the month"),
        (["13/01/2024", "01/13/2024"], "line 3: '01/13/2024'"),
        (["2024-01-01"] * 9 + ["2024-02-30"], "line 11: '2024-02-30'"),
        (["1.2.10", "1.3.11"], ""),
        (["10.0.0.1", "10.0.0.2"], ""),
    ],
)
def test_what_is_not_surely_a_date_stays_text(texts, note, write):
    column, notes = column_of(texts, write)
    assert column.tolist() == texts
    assert note in notes


def test_new_rows_that_fit_both_orders_take_that_of_the_training_file(write):
    dataset = Sources().load(str(write("on,y\n03/04/2024,1\n03/14/2024,2\n")))
    fitted = Preprocessing.from_json(
        Preprocessing.fit(dataset.inputs.iloc[[0]], reading=dataset.reading).to_json()
    )
    for text, first in {"03/04/2024": "2024-03-04", "03/04/2024\n14/03/2024": "2024-04-03"}.items():
        assert next(read_blocks(write(f"on\n{text}\n"), fitted))["on"][0] == pd.Timestamp(first)


def test_a_first_row_with_a_date_is_no_header(write):
    assert len(read_contents(write("2024-01-01,1.5\n2024-01-02,2\n2024-01-02,3\n")).table) == 3
