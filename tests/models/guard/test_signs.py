"""The reading that the guard takes, on tables whose making is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boundlab.models.guard import Design, Sampling, guard
from boundlab.models.tabular.splits import Cut

DATA = Path(__file__).parents[4] / "shared" / "data"


def plain(source, rows=1000):
    table = pd.DataFrame(source.normal(size=(rows, 4)), columns=list("abcd"))
    return table.assign(y=table["a"] + source.normal(size=rows) > 0)


def patients(source, count=100, visits=15, name="mrn"):
    people = plain(source, count).assign(y=source.random(count) < 0.5)
    people.insert(0, name, source.permutation(10**6)[:count])
    table = people.loc[people.index.repeat(visits)].sample(frac=1, random_state=0)
    table[list("abcd")] += 0.02 * source.normal(size=(len(table), 4))
    return table


def walk(source, rows=1000):
    table = pd.DataFrame(source.normal(size=(rows, 2)).cumsum(0), columns=["a", "b"])
    return table.assign(y=(source.random(rows // 20) < 0.5).repeat(20))


def first(table, **columns):
    return table.assign(**columns)[[*columns, *table.columns.difference(columns, sort=False)]]


def states(source):
    state = source.integers(50, size=3000)
    table = plain(source, 3000).assign(y=source.random(3000) < source.random(50)[state])
    return first(table, state=[f"S{each}" for each in state])


def clinics(source):
    table = patients(source, 600, 3)
    clinic = table["mrn"] % 70
    return first(table.assign(y=source.random(70)[clinic] < 0.5), clinic="C" + clinic.astype(str))


def numbered_by_label(source):
    table = patients(source).sort_values(["y", "mrn"])
    return table.assign(mrn=pd.factorize(table["mrn"])[0])


def blank_forms(source):
    table = plain(source)
    table.iloc[::2, :4] = 0
    return table.sample(frac=1, random_state=0)


def answers(source, rows, questions):
    return pd.DataFrame(source.integers(2, size=(rows, questions + 1))).add_prefix("q")


def ages(source):
    age = source.integers(18, 95, 3000)
    return first(plain(source, 3000).assign(y=age > 60), age=age)


DAYS = pd.date_range("2020-01-01", periods=1000)
TABLES = {
    ("independent", None): {
        "plain": plain,
        "sorted by label": lambda s: plain(s).sort_values("y"),
        "sorted by label in parts": lambda s: pd.concat(plain(s, 400).sort_values("y") for _ in range(5)),
        "sorted by an input": lambda s: plain(s).sort_values("a"),
        "sorted by state and an input": lambda s: states(s).sort_values(["state", "a"]),
        "in sections": lambda s: first(plain(s), part=s.choice(list("uvw"), 100).repeat(10)),
        "numbered": lambda s: first(plain(s), id=range(1000)),
        "shuffled dates": lambda s: first(plain(s), day=s.permutation(DAYS)),
        "a questionnaire": lambda s: answers(s, 2000, 8),
        "blank forms": blank_forms,
        "states": states,
        "ages": ages,
        "shops that do not matter": lambda s: first(plain(s), shop_id=s.integers(100, size=1000)),
        "one row": lambda s: plain(s, 1),
    },
    ("distinct", None): {
        "five times": lambda s: pd.concat([plain(s, 300)] * 5),
        "a few twice": lambda s: plain(s, 400).iloc[[*range(400), *range(20)]],
        "with new ids": lambda s: first(pd.concat([plain(s, 300)] * 2)[:500], id=range(500)),
        "oversampled": lambda s: plain(s, 500).iloc[[*range(500), *s.integers(20, size=400)]],
        "a questionnaire five times": lambda s: pd.concat([answers(s, 300, 8)] * 5),
    },
    ("groups", "mrn"): {
        "patients": patients,
        "few patients": lambda s: patients(s, 30),
        "patient by patient": lambda s: patients(s).sort_values("mrn"),
        "numbered by label": numbered_by_label,
        "unequal": lambda s: patients(s, 300, np.where(np.arange(300) < 15, 100, 2)),
        "most come once": lambda s: patients(s, 600, np.where(np.arange(600) < 150, 4, 1)),
        "visits by date": lambda s: first(patients(s, 100, 10), day=DAYS),
        "copied visits": lambda s: pd.concat([patients(s)] * 2),
    },
    ("groups", "clinic"): {"patients in clinics": clinics},
    ("back-test", "day"): {
        "by date": lambda s: first(walk(s), day=DAYS),
        "newest first": lambda s: first(plain(s), day=DAYS[::-1]),
        "by label and date": lambda s: first(plain(s), day=DAYS).sort_values(["y", "day"]),
    },
    ("back-test", None): {
        "drifting": walk,
        "drifting, and given twice": lambda s: pd.concat([walk(s)] * 2),
        "by a clock": lambda s: first(walk(s), t=np.arange(1000) ** 1.1),
    },
}


@pytest.mark.parametrize(
    ("make", "expected"),
    [pytest.param(make, right, id=name) for right, tables in TABLES.items() for name, make in tables.items()],
)
def test_the_reading_follows_from_the_values(make, expected):
    for seed in range(3):
        table = make(np.random.default_rng(seed))
        found = guard(table.iloc[:, :-1], table.iloc[:, -1]).sampling
        assert (found.reading, found.column) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((f"tables/{name}", "independent") for name in ("adult", "credit", "lending", "flchain")),
        *((f"tables/{name}", "groups") for name in ("pbc", "german_health")),
        ("electricity", "back-test"),
    ],
)
def test_public_tables_are_read_as_they_were_made(name, expected):
    if not (path := DATA / f"{name}.parquet").exists():
        pytest.skip("the public tables are not here")
    table = pd.read_parquet(path).rename(columns={"patient_id": "a", "id": "a"})
    assert guard(table.iloc[:, :-1], table.iloc[:, -1]).sampling.reading == expected


def test_the_readings_share_delta_unless_the_user_names_one():
    readings = ("independent", "distinct", "groups", "back-test")
    deltas = [Sampling(reading, "guard").budget(0.965)[0].delta for reading in readings]
    assert deltas == [0.02975, 0.00175, 0.00175, 0.00175]
    table = pd.concat([plain(np.random.default_rng(0), 100)] * 3)
    vouched = guard(table.iloc[:, :-1], table["y"], independent=True)
    assert vouched.sampling.budget(0.965)[0].delta == 0.035 and len(vouched.rows) == 300
    assert "vouches" in vouched.sampling.lead and "200 of the 300 rows" in vouched.sampling.sentences()[-1]


def test_no_input_group_or_moment_lies_in_two_parts():
    table = pd.DataFrame({"key": np.random.default_rng(0).integers(40, size=500)})
    for reading, column in (("distinct", None), ("groups", "key"), ("back-test", "key")):
        split = Design.of(table, Sampling(reading, column=column)).split(Cut(0, 0.5, 0.1), np.zeros(500))
        prior, _, scored, test = parts = [table["key"][rows] for rows in vars(split).values()]
        assert sum(part.nunique() for part in parts) == 40
        assert sum(map(len, parts)) == (40 if reading == "distinct" else 500)
    assert prior.max() < scored.min() <= scored.max() < test.min()


def test_a_back_test_scores_no_copy_of_an_earlier_row():
    table = pd.concat([walk(np.random.default_rng(0))] * 2, ignore_index=True)
    assert guard(table[["a", "b"]], table["y"]).scored().tolist() == list(range(700, 1000))
