"""Every kind of claim against the truth. Units are drawn from a finite population, so the truth is exact."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binom
from sklearn import metrics

from boundlab.models.claims import Measure, Scored
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.judging import Judge
from boundlab.models.claims.measure import Terms
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.guard import Sampling

LABELS, DELTA, UNITS = ["good", "bad"], 0.5, 3000
COMMON, COSTS = {"gap": "sex", "confidence": 1 - DELTA}, ["bad->good=50", "good->bad=1"]
ASKED = {
    "ranks": ClaimOptions(["auc:bad"], confidence=1 - DELTA),
    "classes": ClaimOptions(["f1:bad", "auc:bad", "brier:bad", "cost"], costs=COSTS, **COMMON),
    "quantity": ClaimOptions(["mae", "within:1", "mean:stars"], cap=100, range=(0, 10), **COMMON),
}


@cache
def population(grouped):
    """Large losses are rare. They come together in a few units, which are the large ones among groups."""
    source = np.random.default_rng(0)
    odd = source.random(UNITS) < 0.06
    who = np.arange(UNITS).repeat(np.where(odd, 20, source.integers(1, 4, UNITS)) if grouped else 1)
    rows, odd = len(who), odd[who]
    bad = source.random(rows) < source.beta(1, 2, UNITS)[who]
    chance = expit(np.where(odd, -3, 2) * (2 * bad - 1) + source.normal(size=UNITS)[who]).round(2)
    miss = np.where(odd, 80, 0.3) * source.lognormal(size=rows)
    columns = {
        "bad": bad,
        "chance": chance,
        "miss": miss,
        "stars": np.where(odd, 10, source.random(rows) / 9),
    }
    return pd.DataFrame({"who": who, "sex": (source.random(UNITS) < 0.5)[who].astype(int), **columns})


def true_values(table):
    weights, bad, said = (
        1 / table.groupby("who")["who"].transform("size"),
        table["bad"],
        table["chance"] >= 0.5,
    )
    losses = {
        "cost": 50 * (bad & ~said) + (said & ~bad),
        "mae": table["miss"].clip(upper=100),
        "within:1": table["miss"] <= 1,
        "mean:stars": table["stars"],
    }
    return {name: np.average(each, weights=weights) for name, each in losses.items()} | {
        "f1:bad": metrics.f1_score(bad, said, sample_weight=weights),
        "auc:bad": metrics.roc_auc_score(bad, table["chance"], sample_weight=weights),
        "brier:bad": metrics.brier_score_loss(bad, table["chance"], sample_weight=weights),
    }


def judged(source, kind, layout, units):
    table = population(grouped := layout == "unequal groups")
    sizes, drawn = np.bincount(table["who"]), source.integers(UNITS, size=units)
    groups = np.arange(units).repeat(sizes[drawn])
    places = np.arange(len(groups)) + (sizes.cumsum()[drawn] - sizes[drawn].cumsum())[groups]
    rows = table.iloc[places]
    rows = rows.sort_values(["bad", "chance"]) if layout == "sorted" else rows
    bad, chance, miss, stars, sex = (
        rows[name].to_numpy() for name in ("bad", "chance", "miss", "stars", "sex")
    )
    labels, truth, said = (
        (LABELS, bad * 1, (chance >= 0.5) * 1) if kind != "quantity" else (None, miss, 0 * miss)
    )
    people = Population(truth, {"sex": ["f", "m"]}, {"sex": sex}, groups if grouped else None)
    answers = Answers(said, values={"score:bad": chance, "column:stars": stars})
    return Judge(ASKED[kind], labels, Sampling())(Evidence(np.arange(len(rows)), people, answers))["claims"]


@pytest.mark.parametrize("units", [10, 100, 2000])
@pytest.mark.parametrize(
    ("kind", "layout", "trials"),
    [
        *itertools.product(["classes", "quantity"], ["rows", "unequal groups"], [16]),
        *itertools.product(["ranks"], ["sorted", "unequal groups"], [40]),
    ],
)
def test_no_claim_fails_more_often_than_it_says_alone_or_together(kind, layout, units, trials):
    table, source, failed = population(layout == "unequal groups"), np.random.default_rng(units), []
    whole, first, second = map(true_values, (table, table[table["sex"] == 0], table[table["sex"] == 1]))
    for _ in range(trials):
        claims = pd.DataFrame(judged(source, kind, layout, units)).astype({"lower": float, "upper": float})
        gaps = claims["claim"].map(lambda name: abs(first[name] - second[name]))
        truth = claims["claim"].map(whole).where(claims["by"].isna(), gaps)
        failed.append((truth < claims["lower"]) | (truth > claims["upper"]))
    assert claims["delta"].sum() <= DELTA and np.any(failed, 1).sum() <= binom.isf(0.001, trials, DELTA)
    assert (np.sum(failed, 0) <= binom.isf(0.001, trials, claims["delta"])).all()
    assert np.any(failed) or units < 2000  # the bounds are not idle


@pytest.mark.parametrize("count", [8, 9])
def test_a_grouped_aucs_units_are_pairs_of_groups_that_share_none(count):
    source = np.random.default_rng(count)
    sizes = source.integers(3, 9, count + 1)
    groups = source.permutation(np.arange(count + 1).repeat(sizes))
    truth, score = source.integers(2, size=len(groups)), source.integers(5, size=len(groups)) / 4
    kept = np.flatnonzero((source.random(len(groups)) < 0.85) & (groups != 2))  # a subgroup, as --by takes it

    def counted(one, other):
        both = [row for row in kept if groups[row] in (one, other)]
        pairs = [(i, j) for i in both for j in both if truth[i] > truth[j] and groups[i] != groups[j]]
        ordered = sum((score[i] > score[j]) + (score[i] == score[j]) / 2 for i, j in pairs)
        return np.array([ordered, len(pairs)]) / (sizes[one] * sizes[other])

    rows = Scored(truth, truth, {"score:bad": score}, groups, sizes).take(kept)
    units = np.column_stack(Measure.parse("auc:bad", Terms(LABELS)).units(rows))
    couples = list(itertools.combinations(np.unique(groups[kept]), 2))
    fitting = [[each for each in couples if np.allclose(counted(*each), unit)] for unit in units]
    assert len(units) == count // 2
    assert any(len(np.unique(choice)) == 2 * len(units) for choice in itertools.product(*fitting))
