"""Claims against SciPy, and against the truth in simulations."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from boundlab import audit
from boundlab.models.claims import thresholds
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.judging import contradictions, judge
from boundlab.models.claims.options import ClaimOptions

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
    if requirement and requirement.claim.kind == "error":  # it answers where the signal is beyond +-cut
        wrong, right = ndtr(-max(cut, 0) - SHIFT), ndtr(SHIFT - max(cut, 0))
        hit, alarm = SHARE * right, (1 - SHARE) * wrong
        return {"error": wrong / (wrong + right), "recall:bad": right, "precision:bad": hit / (hit + alarm)}
    hit, alarm = SHARE * ndtr(SHIFT - cut), (1 - SHARE) * ndtr(-SHIFT - cut)
    return {"error": SHARE - hit + alarm, "recall:bad": hit / SHARE, "precision:bad": hit / (hit + alarm)}


def judged(source, asked, rows, size=1):
    (population, chances), requirement = sample(source, rows, size), asked.requirement(LABELS)
    pilot = Answers.of(sample(source, 40)[1], requirement).score if requirement else np.zeros(0)
    return judge(
        Evidence(np.arange(rows * size), population, Answers.of(chances, requirement), pilot), asked, LABELS
    )


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize(
    "require", [None, "recall:bad>=0.8", "precision:bad>=0.75", "error<=0.1", "error<=0.001"]
)
def test_all_claims_together_fail_no_more_often_than_they_say(require, size, monkeypatch):
    monkeypatch.setattr(thresholds, "_CANDIDATES", 20)
    asked = ClaimOptions(["error", "recall:bad", "precision:bad"], require, confidence=0.7)
    source, failures, met = np.random.default_rng(0), 0, 0
    for _ in range(trials := 150):
        found = judged(source, asked, 300, size)
        truth = true_rates(asked.requirement(LABELS), found["threshold"])
        failures += any(
            (truth[c["claim"]] - c["bound"]) * (1 if c["claim"] == "error" else -1) > 0
            for c in found["claims"]
        )
        met += bool(require and found["requirement"]["met"])
    assert binomtest(failures, trials, 0.3, "greater").pvalue > 0.01
    assert met == 0 if require in (None, "error<=0.001") else met > trials / 4
    assert failures or size > 1 or require == "error<=0.001"  # the bounds are not idle


def test_each_bound_is_scipys_on_the_safe_side():
    claims = judged(np.random.default_rng(1), ClaimOptions(["error", "recall:good", "precision:bad"]), 500)[
        "claims"
    ]
    assert len(claims) == 9 and sum(claim["delta"] for claim in claims) <= 0.035
    for claim in claims:
        side = "less" if claim["claim"] == "error" else "greater"
        exact = binomtest(claim["events"], claim["rows"], alternative=side).proportion_ci(1 - claim["delta"])
        slack = claim["bound"] - exact.high if side == "less" else exact.low - claim["bound"]
        assert 0 <= slack < 1e-9


def test_other_claims_pay_for_every_threshold_that_could_have_been_picked():
    for require, candidates in (("recall:bad>=0.8", 501), ("precision:bad>=0.7", 100)):
        first, *others = judged(np.random.default_rng(1), ClaimOptions(require=require), 500)["claims"]
        assert first["delta"] + candidates * sum(claim["delta"] for claim in others) <= 0.035


def test_a_requirement_that_fails_names_rows_that_would_do():
    asked = ClaimOptions(require="recall:bad>=0.97")
    required = judged(np.random.default_rng(2), asked, 100)["requirement"]
    assert not required["met"] and 150 < required["more_rows"] < 500
    assert judged(np.random.default_rng(2), asked, 200 + required["more_rows"])["requirement"]["met"]


def test_later_rows_contradict_only_a_claim_that_has_stopped_holding():
    source = np.random.default_rng(3)
    claims = judged(source, ClaimOptions(["error", "recall:bad"]), 1000)["claims"]
    population, chances = sample(source, 2000)
    for predicted, broken in ((chances.argmax(1), set()), ((chances[:, 1] > 0.8) * 1, {"recall:bad"})):
        found = contradictions(claims, population, predicted, LABELS, 0.035)
        assert len(found) == 6 and {c["claim"] for c in found if c["contradicted"]} - {"error"} == broken


@pytest.fixture(scope="module")
def held_out(table):
    return table[["a", "b"]][:60], table["label"][:60], table[60:]


def test_a_fitted_object_is_audited_with_columns_that_it_does_not_take(held_out):
    x, y, rest = held_out
    model = LogisticRegression().fit(x, y)
    found = audit(model, rest, rest["label"], claims=["error", "recall:YES"], by=["kind"])
    wrong = model.predict(rest[["a", "b"]]) != rest["label"]
    by_kind = {c["value"]: c["events"] for c in found.claims if c["claim"] == "error"}
    assert by_kind == {None: wrong.sum(), **wrong.groupby(rest["kind"]).sum()}
    assert "Where kind is 'red', it finds at least" in str(found) and "has not seen" in str(found)
    margins = audit(LinearSVC().fit(x, y), rest, rest["label"], require="recall:yes>=90%")
    assert margins.summary["requirement"]["met"] and margins.claims[0]["estimate"] > 0.9


def test_an_empty_slice_gets_the_trivial_bound(held_out):
    x, y, rest = held_out
    found = audit(LogisticRegression().fit(x, y), rest, rest["label"], claims="recall:no", by="label")
    assert [(c["rows"], c["bound"], c["estimate"]) for c in found.claims if c["value"] == "yes"] == [
        (0, 0, None)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"claims": ["recal:yes"]}, "Did you mean 'recall:LABEL'"),
        ({"claims": ["recall:yess"]}, "Did you mean 'yes'"),
        ({"claims": ["recall"]}, "Write error, recall:LABEL"),
        ({"require": "recall:yes<=0.8"}, "in quotes"),
        ({"require": "recall:yes>=80"}, "between 0 and 1"),
        ({"by": ["knd"]}, "Did you mean 'kind'"),
        ({"by": ["a"]}, "at most 50 bands"),
        ({"group": "kind"}, "only 3 groups"),
        ({"confidence": 1}, "between 0 and 1"),
    ],
)
def test_bad_options_say_what_to_do(options, message, held_out):
    x, y, rest = held_out
    with pytest.raises(ValueError, match=message):
        audit(LogisticRegression().fit(x, y), rest, rest["label"], **options)


def test_predictions_must_share_a_label_and_rows_must_be_enough(held_out):
    x, y, rest = held_out
    with pytest.raises(ValueError, match="share no label"):
        audit(LogisticRegression().fit(x, y == "yes"), rest, rest["label"])
    with pytest.raises(ValueError, match="at least 10 rows"):
        audit(LogisticRegression().fit(x, y), rest[:5], pd.Series(["yes", "no"] * 2 + ["no"]))
