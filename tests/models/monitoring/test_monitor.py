"""A monitor over weeks: what it counts, when it raises the alarm, and what survives a crash."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from boundlab import CertifiedClassifier, audit, monitor
from boundlab.models.monitoring import log

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def week(seed, rows=300, shift=0.0):
    source = np.random.default_rng(seed)
    x = source.normal(size=rows)
    y = np.where(3 * x + shift + source.logistic(size=rows) > 0, "bad", "good")
    return pd.DataFrame({"x": x, "sex": source.choice(["f", "m"], rows), "p": expit(3 * x), "y": y})


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    options = {"claims": ["auc:bad", "error"], "require": "recall:good>=0.7", "by": "sex", "gap": "sex"}
    audit(
        week(0, 1500),
        target="y",
        score="p",
        positive="bad",
        out=(folder := tmp_path_factory.mktemp("a")),
        **options,
    )
    return folder


def test_an_alarm_comes_with_the_drift_and_stays(audited, command, tmp_path):
    before = {path: path.read_bytes() for path in audited.iterdir()}
    for seed in (1, 2):  # with the errors first, which must not look like a drift
        rows = week(seed).sort_values("p", key=lambda p: abs(p - 0.5))
        found = monitor(audited, rows, tmp_path / "log")
    assert (found.alarm, found.rows) == (False, 600) and "gaps between subgroups are not" in " ".join(
        str(found).split()
    )
    both, rule = pd.concat([week(1), week(2)]), json.loads((audited / "certificate.json").read_text())["rule"]
    assert found.claims[0]["estimate"] == pytest.approx(
        (both["p"] <= rule["at_most"])[both["y"] == "good"].mean()
    )
    week(3, shift=-4).to_csv(tmp_path / "drift.csv", index=False)
    printed = command("study", "monitor", audited, "drift.csv", "--log=log", cwd=tmp_path, status=1).stdout
    assert printed.startswith("Alarm:") and "in file 3, 'drift'" in " ".join(printed.split())
    later = monitor(audited, week(4), tmp_path / "log")
    assert later.alarm and [len(claim["course"]) for claim in later.claims] == [4] * 9
    command("study", "report", "log", "--html=log.html", cwd=tmp_path)
    assert "Alarm" in (tmp_path / "log.html").read_text() and before == {
        path: path.read_bytes() for path in before
    }


@pytest.mark.parametrize("columns", [["x", "sex", "p", "y"], ["sex", "p", "y"]])
def test_rows_that_were_given_before_count_once(columns, audited, tmp_path):
    first, second = week(1)[columns], week(2, 100)[columns]
    first.to_parquet(tmp_path / "again.parquet")
    given = [first, tmp_path / "again.parquet", first[::-1], pd.concat([first, second]), second]
    assert [monitor(audited, rows, tmp_path / "log").rows for rows in given] == [300, 300, 300, 400, 400]


def test_columns_in_another_letter_case_are_watched_and_a_strange_label_is_named(audited, tmp_path):
    rows = week(1).assign(y=lambda t: t["y"].mask(t.index == 0, "bad."))
    found, shouted = (
        monitor(audited, rows.rename(columns=c), tmp_path / c.__name__) for c in (str, str.upper)
    )
    assert found.claims == shouted.claims and all(claim["rows"] for claim in found.claims)
    assert "1 rows have a label that the model lacks ('bad.')" in found.warnings[-1]


def test_a_group_counts_once_and_as_one(tmp_path):
    def visits(seed, start):
        rows = week(seed, 100).assign(who=range(start, start + 100))
        return rows.loc[rows.index.repeat(5)]

    audit(visits(0, 0), target="y", score="p", positive="bad", group="who", out=tmp_path / "a")
    monitor(tmp_path / "a", visits(1, 100), tmp_path / "log")
    assert monitor(tmp_path / "a", visits(2, 150).rename(columns=str.upper), tmp_path / "log").rows == 750
    assert log.Log.read(tmp_path / "log").bets["0"]["upper"]["steps"] == 150
    with pytest.raises(ValueError, match="column 'who'"):
        monitor(tmp_path / "a", week(3), tmp_path / "log")


@pytest.mark.parametrize("require", [None, "error<=0.1"])
def test_a_classifier_answers_for_itself_and_knows_its_rows(require, tmp_path):
    first = week(0, 600)
    model = CertifiedClassifier(trials=1, require=require).fit(first[["x"]], first["y"])
    model.save(tmp_path / "b")
    found = monitor(tmp_path / "b", pd.concat([first[:50], week(1)]), tmp_path / "log")
    assert (found.alarm, found.rows) == (False, 300)
    wrong = week(2).assign(said=lambda t: model.predict(-t[["x"]]))
    assert monitor(tmp_path / "b", wrong, tmp_path / "log", prediction="said").alarm


def test_concurrent_and_killed_commands_lose_nothing(audited, tmp_path, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: monitor(audited, week(seed, 50), tmp_path), range(1, 5)))

    def killed(path, content, write=log.write_whole):
        if path.name == log.NAME:
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(log, "write_whole", killed)
        monitor(audited, week(5, 50), tmp_path)
    assert log.Log.read(tmp_path).summary["rows"] == 200
    assert monitor(audited, week(5, 50), tmp_path).rows == 250


def test_a_log_keeps_to_its_bundle_and_its_confidence(audited, tmp_path):
    monitor(audited, week(1), tmp_path / "log", confidence=0.99)
    audit(week(9), target="y", score="p", positive="bad", out=tmp_path / "other")
    for bundle, folder, options, message in [
        (tmp_path / "other", "log", {}, "watches another bundle"),
        (audited, "log", {"confidence": 0.9}, "started with a confidence of 0.99"),
        (audited, "other", {}, "holds other files"),
    ]:
        with pytest.raises(ValueError, match=message):
            monitor(bundle, week(2), tmp_path / folder, **options)
