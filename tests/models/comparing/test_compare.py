"""Comparisons against the paired t-test and the truth, from columns and from logs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, ttest_rel

from boundlab import audit, compare
from study.bundles.verify import verify

LOG = {"value": "score", "between": "model", "pair": "item", "range": (0, 1)}


def answers(source, rows, **errors):
    y, luck = source.random(rows) < 0.4, source.random(rows)
    wrong = {
        name: np.where(source.random(rows) < 0.7, luck, source.random(rows)) < error
        for name, error in errors.items()
    }
    return pd.DataFrame({"y": y, **{name: y ^ each for name, each in wrong.items()}})


def as_log(table):
    right = table.drop(columns="y").eq(table["y"], axis=0).astype(int).rename_axis("item").reset_index()
    return right.melt("item", var_name="model", value_name="score")


def test_the_paired_bounds_are_nearly_the_t_tests_and_the_same_from_a_log():
    table = answers(np.random.default_rng(0), 5000, a=0.3, b=0.25)
    found = compare(table, target="y", prediction=["a", "b"], independent=True)
    (wide,), (long,) = found.comparisons, compare(as_log(table), **LOG, independent=True).comparisons
    t = ttest_rel(*((table[name] != table["y"]) * 1.0 for name in "ba")).confidence_interval(0.965)
    assert wide["lower"] < t.low < t.high < wide["upper"] and wide["upper"] - wide["lower"] < 1.05 * (
        t.high - t.low
    )
    assert (long["lower"], long["upper"], long["rows"]) == pytest.approx(
        (-wide["upper"], -wide["lower"], 5000)
    )
    assert found.sentences[0].startswith("'b' is better than 'a': its error is lower by between")


def test_a_second_comparison_pays_and_so_does_an_audit_of_the_winner(tmp_path):
    table = answers(np.random.default_rng(0), 500, a=0.3, b=0.25, c=0.2, d=0.3)
    same = {"target": "y", "independent": True, "runs": tmp_path}
    first, again, other = (compare(table, prediction=list(each), **same) for each in ("abc", "cab", "ad"))
    assert [each.confidence for each in (first, again, other)] == [0.965, 0.965, 0.93]
    assert other.comparisons[0]["delta"] == pytest.approx(0.035 / 2)
    assert sorted(audit(table, prediction=each, **same).attempt for each in "abcd") == [2, 3, 4, 5]
    other.save(tmp_path / "c")
    assert not verify(tmp_path / "c").failed


@pytest.mark.parametrize("rows", [10, 100, 2000])
def test_all_comparisons_together_fail_no_more_often_than_they_say(rows):
    def precision(error):
        return 0.4 * (1 - error) / (0.4 * (1 - error) + 0.6 * error)

    source, failures = np.random.default_rng(0), 0
    truth = {"error": 0.1, "precision:True": precision(0.12) - precision(0.02)}
    for _ in range(trials := 25):
        table = answers(source, rows, a=0.02, b=0.12)
        table.iloc[:2] = [[True] * 3, [False] * 3] if table["y"].nunique() < 2 else table.iloc[:2]
        found = compare(table, target="y", prediction=["a", "b"], claims=list(truth), confidence=0.6)
        failures += any(
            not each["lower"] <= truth[each["claim"]] <= each["upper"] for each in found.comparisons
        )
    assert binomtest(failures, trials, 0.4, "greater").pvalue > 0.01


def test_a_ranking_has_its_ties():
    table = answers(np.random.default_rng(0), 2000, poor=0.4, one=0.2, other=0.2, best=0.05)
    found = compare(as_log(table), **LOG)
    places = {each["model"]: (each["best"], each["worst"], each["ties"]) for each in found.ranking}
    assert places == {
        "best": (1, 1, []),
        "one": (2, 3, ["other"]),
        "other": (2, 3, ["one"]),
        "poor": (4, 4, []),
    }
    assert found.models == sorted(places) and "The rows cannot tell 'one' from 'other'" in str(found)
    assert sum(each["delta"] for each in found.comparisons) <= 0.035


def test_lacking_items_and_repeated_samples_are_handled_and_said(command, tmp_path):
    log = as_log(answers(np.random.default_rng(0), 300, a=0.3, b=0.1)).assign(topic=lambda t: t["item"] % 60)
    log = pd.concat([log[50:], *[log[-20:].assign(score=0)] * 3]).sample(frac=1, random_state=0)
    log["model"] = (
        log["model"].replace({"b": "bé"}).mask((log["model"] == "b") & (log.index % 2 == 0), "be\u0301")
    )
    log.to_json(file := tmp_path / "log.jsonl", orient="records", lines=True)
    flags = (
        "--value=score",
        "--between=model",
        "--pair=item",
        "--range=0:1",
        "--group=topic",
        "--out=c",
        "--json",
    )
    printed = json.loads(command("study", "compare", file, *flags, cwd=tmp_path).stdout)
    means = log.assign(model=log["model"].str[0]).pivot_table("score", ["topic", "item"], "model").dropna()
    (found,) = printed["comparisons"]
    assert (found["rows"], found["groups"]) == (250, 60)
    assert found["estimate"] == pytest.approx((means["b"] - means["a"]).groupby("topic").mean().mean())
    assert (
        "'a' lacks 50 of the 300 items" in printed["warnings"][0] and "In 20 cases" in printed["warnings"][1]
    )
    assert compare(file, **LOG, group="topic").comparisons == printed["comparisons"]
    assert not verify(tmp_path / "c", str(file)).failed


def test_verify_computes_each_comparison_again(tmp_path):
    source = np.random.default_rng(0)
    table = answers(source, 400).assign(sex=source.choice(["f", "m"], 400))
    table = table.assign(**{name: (0.3 * table["y"] + 0.7 * source.random(400)).round(3) for name in "ab"})
    table.to_csv(file := tmp_path / "t.csv", index=False)
    claims = ["auc:True", "f1:True", "brier:True"]
    found = compare(
        file, target="y", score=["a", "b"], positive=True, claims=claims, by="sex", out=tmp_path / "c"
    )
    assert len(found.comparisons) == 9 and not verify(tmp_path / "c", str(file)).failed
    found.comparisons[4]["lower"] += 0.01
    found.save(tmp_path / "edited")
    assert "states comparisons" in verify(tmp_path / "edited").failed[0]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda log: log.assign(item=log["model"] + log["item"].astype(str)), {}, "share 0 values of 'item'"),
        (lambda log: log.assign(score=2 * log["score"]), {}, "outside the range 0:1"),
        (lambda log: log.assign(score=log["score"].mask(log.index == 3)), {}, "no number in 1 rows"),
        (lambda log: log.assign(model="a"), {}, "2 to 50 models"),
        (lambda log: log.assign(topic=range(len(log))), {"group": "topic"}, "for the same item"),
        (lambda log: log, {"range": None}, "Give them with range="),
        (lambda log: log, {"pair": None}, "a log needs"),
    ],
)
def test_a_log_that_does_not_match_says_what_to_give(change, options, message):
    with pytest.raises(ValueError, match=message):
        compare(change(as_log(answers(np.random.default_rng(0), 30, a=0.3, b=0.1))), **LOG | options)
