"""Each measure against scikit-learn, and a new one from the manual."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

from boundlab import audit
from boundlab.models.claims import Measure
from study.bundles.verify import verify
from tests.manual import DOCS, FENCE, file_in


@pytest.fixture(scope="module")
def scored():
    source = np.random.default_rng(0)
    y = source.random(600) < 0.3
    table = pd.DataFrame({"y": np.where(y, "bad", "good"), "p": expit(source.normal(2 * y - 1)).round(2)})
    price = source.gamma(4, 50, 600)
    more = {"price": price, "guess": price + source.normal(0, 20, 600), "stars": source.integers(1, 6, 600)}
    return table.assign(**more, age=source.integers(18, 90, 600), who=source.integers(200, size=600))


def test_estimates_are_scikit_learns(scored):
    y, said = scored["y"] == "bad", scored["p"] >= 0.5
    right = {
        "f1:bad": metrics.f1_score(y, said),
        "fpr:bad": 1 - metrics.recall_score(~y, ~said),
        "auc:bad": metrics.roc_auc_score(y, scored["p"]),
        "auc:good": metrics.roc_auc_score(y, scored["p"]),
        "brier:bad": metrics.brier_score_loss(y, scored["p"]),
        "cost": (5 * (y & ~said) + (said & ~y) - 2 * (y & said)).mean(),
    }
    costs = ["bad->good=5", "*->*=1", "bad->bad=-2"]
    found = audit(scored, target="y", score="p", positive="bad", claims=list(right), costs=costs).claims
    miss = (scored["price"] - scored["guess"]).abs()
    right |= {
        "mae": miss.clip(upper=30).mean(),
        "within:10": (miss <= 10).mean(),
        "mean:stars": scored["stars"].mean(),
    }
    found += audit(scored, target="price", prediction="guess", claims=["mae", "within:10"], cap=30).claims
    found += audit(scored, claims="mean:stars", range=(1, 5)).claims
    assert {claim["claim"]: claim["estimate"] for claim in found} == pytest.approx(right)
    for claim in found:
        assert (claim["lower"] or -np.inf) < claim["estimate"] < (claim["upper"] or np.inf)


@pytest.mark.parametrize(
    "options",
    [
        {
            "target": "y",
            "score": "p",
            "positive": "bad",
            "claims": ["auc:bad", "f1:good", "cost"],
            "costs": "*->*=2",
        },
        {
            "target": "y",
            "score": "p",
            "positive": "bad",
            "require": "recall:good>=0.6",
            "checks": "brier:bad<=0.3",
        },
        {"target": "price", "prediction": "guess", "claims": ["mae", "within:5"], "cap": 50},
        {"claims": ["mean:stars"], "range": (0, 5)},
    ],
)
@pytest.mark.parametrize("group", [None, "who"])
def test_every_claim_has_subgroups_and_gaps_and_is_verified(options, group, scored, tmp_path):
    scored.to_csv(file := tmp_path / "t.csv", index=False)
    found = audit(file, by="age:40,65", gap="age:40,65", group=group, out=tmp_path / "a", **options)
    whole, *parts, gap = found.proved[:5]
    assert [part.value for part in parts] == ["under 40", "40 to under 65", "65 or more"]
    assert (
        gap.estimate == pytest.approx(np.ptp([part.estimate for part in parts])) and gap.upper > gap.estimate
    )
    assert sum(claim.delta for claim in found.proved) <= 0.035 and whole.sentence in str(found)
    assert not verify(tmp_path / "a", str(file)).failed
    found.claims[-1]["upper"] *= 0.99
    found.save(tmp_path / "edited")
    assert verify(tmp_path / "edited").failed


def test_a_check_says_whether_the_rows_speak_against_it_or_are_too_few():
    def checked(limit, times=1):
        return audit(
            y_true=[0, 1] * 100 * times,
            y_pred=([0, 1] * 90 + [1, 0] * 10) * times,
            checks=limit,
            independent=True,
        )

    assert not checked("error<=0.2").alarms and "speak against" in checked("error<=0.08").alarms[0]
    (few,) = checked("error<=0.12").checks
    times = 1 + few["more_rows"] / 200
    assert not few["against"] and checked("error<=0.12", int(times) + 1).checks[0]["met"]
    assert not checked("error<=0.12", int(times) - 1).checks[0]["met"]


def test_a_function_is_a_loss(scored):
    def squared(y_true, y_pred):
        return np.minimum((y_true - y_pred) ** 2, 900)

    (claim,) = audit(y_true=scored["price"], y_pred=scored["guess"], claims=squared, range=(0, 900)).claims
    assert claim["estimate"] == pytest.approx(squared(scored["price"], scored["guess"]).mean())
    assert claim["estimate"] < claim["bound"] < 1.15 * claim["estimate"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"claims": "mean:stars", "range": (0, 4)}, "is 5 in data row .* outside the range 0:4"),
        ({"claims": "mean:stars"}, "Give them with range="),
        ({"target": "price", "prediction": "guess", "claims": "mae"}, "Give cap="),
        ({"target": "price", "prediction": "guess"}, "For a quantity, claim mae"),
        ({"target": "y", "prediction": "guess", "claims": "within:3"}, "the target 'y' has no number"),
        ({"target": "y", "prediction": "y2", "claims": "cost"}, "needs each mistake's cost"),
        ({"target": "y", "prediction": "y2", "costs": "bad->good=5"}, "Add costs='good->bad=1'"),
        ({"target": "y", "prediction": "y2", "claims": "auc:bad"}, "needs scores"),
        ({"target": "y", "prediction": "y2", "claims": "error", "cap": 3}, "is for the claim mae"),
        ({"target": "y", "score": "guess", "positive": "bad", "claims": "brier:bad"}, "needs probabilities"),
    ],
)
def test_a_claim_that_lacks_something_says_what_to_give(options, message, scored):
    with pytest.raises(ValueError, match=message):
        audit(scored.assign(y2=scored["y"]), **options)


def test_the_manual_adds_a_claim_in_one_file(scored, tmp_path, monkeypatch):
    monkeypatch.setattr(Measure, "known", dict(Measure.known))
    blocks = FENCE.findall((DOCS / "explanations" / "architecture.md").read_text())
    exec(next(block for _, block in blocks if file_in(block) == "balance.py"), {})
    found = audit(
        scored, target="y", score="p", positive="bad", claims="called:bad", by="stars", out=tmp_path / "a"
    )
    assert found.claims[0]["events"] == (scored["p"] >= 0.5).sum() and not verify(tmp_path / "a").failed
    assert "Where stars is '2', it answers 'bad' for at most" in str(found)
