"""Claims against SciPy, and against the truth in simulations."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from scipy.stats import binomtest

from boundlab import audit
from boundlab.models.claims import thresholds
from boundlab.models.claims.counting import Count
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.judging import Judge
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.guard import Sampling

LABELS = ["good", "bad"]
SHARE, SHIFT = 0.3, 1.0  # of bad rows; a row's signal is normal, around +-SHIFT


def sample(source, rows, size=1):
    """Draw rows, each `size` times: the copies make a group."""
    truth = (source.random(rows) < SHARE).astype(int)
    chance = expit(source.normal(SHIFT * (2 * truth - 1)))
    sex, groups = source.integers(2, size=rows), np.arange(rows).repeat(size) if size > 1 else None
    population = Population(truth.repeat(size), {"sex": ["f", "m"]}, {"sex": sex.repeat(size)}, groups)
    return population, np.column_stack([1 - chance, chance]).repeat(size, 0)


def true_rates(requirement, threshold):
    cut = 0 if threshold is None else -40 if threshold <= 0 else np.log(threshold / (1 - threshold))
    if requirement and requirement.measure.label is None:  # it answers where the signal is beyond +-cut
        wrong, right = ndtr(-max(cut, 0) - SHIFT), ndtr(SHIFT - max(cut, 0))
        hit, alarm, error = SHARE * right, (1 - SHARE) * wrong, wrong / (wrong + right)
    else:
        hit, alarm = SHARE * ndtr(SHIFT - cut), (1 - SHARE) * ndtr(-SHIFT - cut)
        error = SHARE - hit + alarm
    rates = {"recall:bad": hit / SHARE, "precision:bad": hit / (hit + alarm), "fpr:bad": alarm / (1 - SHARE)}
    return rates | {"error": error}


def judged(source, asked, rows, size=1, own_rows=None):
    (population, chances), requirement = sample(source, rows, size), asked.requirement(LABELS)
    pilot = Answers.of(sample(source, 40)[1], requirement).score if requirement else np.zeros(0)
    evidence = Evidence(np.arange(rows * size), population, Answers.of(chances, requirement), pilot)
    return Judge(asked, LABELS, Sampling())(evidence, own_rows)


def is_false(claim, truth):
    return truth > claim["upper"] if claim["lower"] is None else truth < claim["lower"]


@pytest.mark.parametrize(("size", "own_rows"), [(1, False), (1, True), (3, True)])
@pytest.mark.parametrize(
    "require",
    [None, "recall:bad>=0.8", ["precision:bad>=0.7", "fpr:bad<=0.1"], "error<=0.12", "error<=0.001"],
    ids=str,
)
def test_all_claims_together_fail_no_more_often_than_they_say(require, size, own_rows, monkeypatch):
    monkeypatch.setattr(thresholds, "CANDIDATES", 12)
    asked = ClaimOptions(["error", "recall:bad", "precision:bad"], require, confidence=0.7)
    source, failures, met = np.random.default_rng(0), 0, 0
    for _ in range(trials := 80):
        found = judged(source, asked, 400, size, own_rows)
        truth = true_rates(asked.requirement(LABELS), found["threshold"])
        failures += any(is_false(claim, truth[claim["claim"]]) for claim in found["claims"])
        met += bool(require and found["requirement"]["met"])
    assert binomtest(failures, trials, 0.3, "greater").pvalue > 0.01
    assert met == 0 if require in (None, "error<=0.001") else met > trials / 4
    assert failures or require == "error<=0.001"  # the bounds are not idle


def visits(source, count, sizes, odd):
    """An `odd` tenth of the patients have `sizes[1]` rows, half of them wrongly called bad."""
    is_odd = source.random(count) < odd
    who = np.arange(count).repeat(np.where(is_odd, sizes[1], sizes[0]))
    sick = (source.random(count) < 0.5)[who] & ~is_odd[who]
    said = sick | (is_odd[who] & (source.random(len(who)) < 0.5))
    traits = source.normal(size=(count, 2))[who] + 0.01 * source.normal(size=(len(who), 2))
    return pd.DataFrame(
        {"mrn": source.permutation(10**5)[who], "a": traits[:, 0], "b": traits[:, 1], "said": said, "y": sick}
    )


@pytest.mark.parametrize("case", ["equal", "rare and large", "sorted by label", "copies"])
def test_claims_on_dependent_rows_fail_no_more_often_than_they_say_with_no_option(case):
    source, odd, failures, readings = np.random.default_rng(0), 0.1, 0, set()
    for _ in range(trials := 25):
        table = visits(source, 80, {"rare and large": (2, 30), "copies": (1, 1)}.get(case, (6, 6)), odd)
        table = pd.concat([table.drop(columns="mrn")] * 5) if case == "copies" else table
        table = table.sort_values("y") if case == "sorted by label" else table.sample(frac=1, random_state=0)
        found = audit(
            table, target="y", prediction="said", claims=["error", "precision:True"], confidence=0.8
        )
        error, precision = found.claims
        failures += is_false(error, odd / 2) or is_false(precision, 1 - odd)
        readings.add(found.reading)
    assert readings == {"distinct" if case == "copies" else "groups"}
    assert binomtest(failures, trials, 0.2, "greater").pvalue > 0.01


def test_a_grouped_rate_is_a_rate_of_rows_and_not_a_mean_of_ratios():
    odd, first = (np.arange(400) < 40).repeat(20), np.tile(np.arange(20) == 0, 400)
    table = pd.DataFrame({"who": np.arange(400).repeat(20), "said": odd | first, "y": first & ~odd})
    found = audit(table, target="y", prediction="said", group="who", claims="precision:True")
    (claim,), truth = found.claims, 0.9 / (0.9 + 0.1 * 20)
    assert claim["estimate"] == pytest.approx(truth) and 0.2 < claim["bound"] < truth
    assert claim["method"] == "Gaffke" and "over 400 groups" in found.proved[0].evidence_text


def test_each_bound_is_scipys_on_the_safe_side():
    asked = ClaimOptions(["error", "recall:good", "precision:bad", "fpr:bad"], by="sex")
    claims = judged(np.random.default_rng(1), asked, 500)["claims"]
    assert len(claims) == 12 and sum(claim["delta"] for claim in claims) <= 0.035
    for claim in claims:
        side = "less" if claim["lower"] is None else "greater"
        exact = binomtest(claim["events"], claim["rows"], alternative=side).proportion_ci(1 - claim["delta"])
        slack = claim["bound"] - exact.high if side == "less" else exact.low - claim["bound"]
        assert 0 <= slack < 1e-9


@pytest.mark.parametrize(("require", "candidates"), [("recall:bad>=0.8", 501), ("precision:bad>=0.7", 100)])
def test_other_claims_pay_for_every_threshold_that_could_have_been_picked(require, candidates):
    first, *others = judged(np.random.default_rng(1), ClaimOptions(require=require), 500)["claims"]
    assert first["delta"] + candidates * sum(claim["delta"] for claim in others) <= 0.035


def test_claims_beside_a_requirement_get_rows_of_their_own_where_that_is_tighter():
    asked = ClaimOptions(["precision:bad"], "recall:bad>=0.8", by="sex")
    chosen, shared = (judged(np.random.default_rng(1), asked, 4000, own_rows=own) for own in (None, False))
    excess = [np.mean([c["estimate"] - c["bound"] for c in each["claims"][1:]]) for each in (chosen, shared)]
    assert chosen["own_rows"] and chosen["n_counted"] == 2000 and excess[0] < 0.9 * excess[1]
    assert not judged(np.random.default_rng(1), asked, 100)["own_rows"]


def test_a_requirement_that_fails_names_rows_that_would_do():
    asked = ClaimOptions(require="recall:bad>=0.97")
    required = judged(np.random.default_rng(2), asked, 100)["requirement"]
    assert not required["met"] and 150 < required["more_rows"] < 500
    assert judged(np.random.default_rng(2), asked, 200 + required["more_rows"])["requirement"]["met"]


def test_a_second_requirement_is_not_lost():
    asked = ClaimOptions(require=["precision:bad>=0.95", "recall:bad>=0.8"])
    required = judged(np.random.default_rng(2), asked, 2000)["requirement"]
    assert not required["met"] and [part["met"] for part in required["parts"]] == [True, False]


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("text", ["precision:bad>=0.8", "recall:bad>=0.8", "fpr:bad<=0.1", "error<=0.1"])
def test_stepping_through_thresholds_counts_what_counting_afresh_does(text, grouped):
    source, requirement = np.random.default_rng(0), ClaimOptions(require=text).requirement(LABELS)
    chance, groups = source.random(200).round(1), source.integers(5, 60, 200) if grouped else None
    answers = Answers.of(np.column_stack([1 - chance, chance]), requirement)
    evidence = Evidence(np.arange(200), Population(source.integers(2, size=200), groups=groups), answers)
    cuts = np.array([2, 0.9, 0.85, 0.8, 0.5, thresholds.EVERY_ROW])
    for cut, tally in zip(cuts, thresholds._tallies(evidence, requirement, cuts), strict=True):
        count = Count.of(requirement.measure, evidence.scored(cut))
        found = np.repeat(tally.a + 1j * tally.b, tally.counts)
        assert np.array_equal(np.sort(found), np.sort(count.mistakes(requirement.side) + 1j * count.b))
