"""Audits of fitted objects, columns and bundles, from Python."""

import re
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from boundlab import CertifiedClassifier, audit, load
from boundlab.models.bundle import EVIDENCE, Bundle
from study.bundles.verify import verify

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def held_out(table):
    return table[["a", "b"]][:60], table["label"][:60], table[60:]


def words(result):
    return " ".join(str(result).split())


def test_a_fitted_object_is_audited_with_columns_that_it_does_not_take(held_out):
    x, y, rest = held_out
    model = LogisticRegression().fit(x.set_axis(["a_1", "b"], axis=1), y)
    wrong = model.predict(rest[["a", "b"]].set_axis(["a_1", "b"], axis=1)) != rest["label"]
    model.predict = lambda X, ask=model.predict: ask(X.rename(columns={"a 1": "a_1"}))
    junk = rest.rename(columns={"a": "a 1"}).assign(lists=[[1]] * len(rest), wild=np.inf)
    found = audit(model, junk, rest["label"], claims=["error", "recall:YES"], by=["kind"])
    by_kind = {c["value"]: c["events"] for c in found.claims if c["claim"] == "error"}
    assert by_kind == {None: wrong.sum(), **wrong.groupby(rest["kind"]).sum()}
    assert "Where kind is 'red', it finds at least" in str(found) and "has not seen" in words(found)


def test_an_empty_slice_gets_the_trivial_bound(held_out):
    x, y, rest = held_out
    found = audit(LogisticRegression().fit(x, y), rest, rest["label"], claims="recall:no", by="label")
    assert [(c["rows"], c["bound"], c["estimate"]) for c in found.claims if c["value"] == "yes"] == [
        (0, 0, None)
    ]


@pytest.mark.parametrize("require", ["recall:yes>=0.9", "recall:no>=0.9", "precision:no>=0.8", "error<=0.1"])
@pytest.mark.parametrize("kind", ["probability", "margin", "column"])
def test_the_rule_as_printed_gives_the_answers_that_were_counted(kind, require, held_out):
    x, y, rest = held_out
    rest = rest.assign(a=rest["a"] + rest["c"].fillna(0) / 2)
    model = (LinearSVC() if kind == "margin" else LogisticRegression()).fit(x, y)
    given = rest[["a", "b"]]
    score = model.decision_function(given) if kind == "margin" else model.predict_proba(given)[:, 1]
    if kind == "column":
        found = audit(y_true=rest["label"], y_score=score, positive="yes", require=require)
    else:
        found = audit(model, rest, rest["label"], require=require)
    name, tests = re.search(
        r"make the model answer .*?where (.*?) is (at .*?)(?:\. |, as in)", words(found)
    ).groups()
    assert ("probability" in name) == (kind == "probability")
    score = {
        "its probability for 'no'": 1 - score,
        "its highest probability": np.maximum(score, 1 - score),
    }.get(name, score)
    ends = {side: float(end) for side, end in re.findall(r"at (least|most) (\S+)", tests)}
    passes = (score >= ends.get("least", np.inf)) | (score <= ends.get("most", -np.inf))
    evidence = found.bundle[EVIDENCE]
    counted = evidence["score"] >= min(evidence["score"][passes[evidence["rows"]]])
    assert found.threshold in ends.values() and (passes[evidence["rows"]] == counted).all()
    label = require.partition(":")[2].partition(">")[0]
    hits = (counted & (rest["label"].to_numpy()[evidence["rows"]] == label)).sum()
    assert hits == found.claims[0]["events"] if label else counted.sum() == found.claims[0]["rows"]


def test_rows_may_lack_one_of_the_models_labels(table):
    y = table["label"].mask(table["c"] > 1.5, "rare")
    model, rest = LogisticRegression().fit(table[["a", "b"]][:100], y[:100]), y[100:][y != "rare"].index
    assert audit(model, table.loc[rest], y[rest], require="recall:no>=0.8").requirement["met"]


class OneHot:
    def predict(self, X):
        return np.eye(2)[np.zeros(len(X), int)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"claims": ["recal:yes"]}, "Did you mean 'recall:LABEL'"),
        ({"claims": ["recall:yess"]}, "Did you mean 'yes'"),
        ({"claims": ["recall"]}, "Write recall:LABEL"),
        ({"require": "recall:yes<=0.8"}, "in quotes"),
        ({"require": "recall:yes>=80"}, "between 0 and 1"),
        ({"by": ["knd"]}, "Did you mean 'kind'"),
        ({"by": ["a"]}, "by= a has .* at most 50 bands"),
        ({"group": "kind"}, "only 3 groups"),
        ({"group": "kind", "independent": True}, "independent=True read the rows in different ways"),
        ({"confidence": 1}, "between 0 and 1"),
        ({"model": OneHot()}, r"shape \(340, 2\)"),
        ({"y": [0, 1] * 170}, "share no label"),
        ({"y": ["yes", "no"]}, "one true value for each of the 340 rows"),
    ],
)
def test_bad_options_say_what_to_do(options, message, held_out):
    x, y, rest = held_out
    with pytest.raises(ValueError, match=message):
        audit(**{"model": LogisticRegression().fit(x, y), "X": rest, "y": rest["label"]} | options)


def test_rows_must_be_enough():
    with pytest.raises(ValueError, match="at least 10 rows"):
        audit(y_true=[0, 1, 1], y_pred=[0, 1, 0])


def test_new_rows_that_repeat_old_ones_by_chance_all_count_whatever_their_labels(tmp_path):
    def forms(source, rows):
        x, blank = source.normal(size=(rows, 2)), source.random(rows) < 0.5
        return pd.DataFrame(x * ~blank[:, None], columns=["a", "b"]), np.where(
            blank, source.random(rows) < 0.5, x[:, 0] > 0
        )

    source = np.random.default_rng(0)
    model = CertifiedClassifier(predictor="fixed", trials=1).fit(*forms(source, 400))
    model.save(folder := tmp_path / "b")
    found = audit(load(folder), *forms(source, 1000))
    assert found.n_cert == 1000 and found.certificate > 0.24 and not found.contradicted


def test_later_rows_of_known_groups_do_not_count_as_new_ones(tmp_path):
    source = np.random.default_rng(0)

    def visits(who):
        return pd.DataFrame(
            {"who": [f"{each:03}" for each in who], "x": source.normal(size=len(who))}
        ).assign(y=lambda t: t["x"] > 0)

    first = visits(np.arange(100).repeat(3))
    CertifiedClassifier(group="who", trials=1).fit(first[["who", "x"]], first["y"]).save(tmp_path / "b")
    learnt_rows = Bundle.read(tmp_path / "b")["split.safetensors"]["prior"]
    learnt = first["who"][learnt_rows].nunique()
    found = audit(visits(np.arange(150).repeat(2)).astype({"who": int}), bundle=tmp_path / "b")
    assert (found.reading, found.n_groups) == ("groups", 150 - learnt)
    assert "each new 'who'" in found.proved[0].sentence
    nameless = visits(np.arange(150)).drop(columns="who")
    with pytest.raises(ValueError, match="lack the column 'who'"):
        audit(nameless, bundle=tmp_path / "b")
    assert "nothing here is about new groups" in words(
        audit(nameless, bundle=tmp_path / "b", independent=True)
    )

    later = pd.concat([first, visits(np.arange(150))]).rename(columns={"who": "case"})
    found = audit(later, bundle=tmp_path / "b", group="case", require="recall:True>=0.5", out=tmp_path / "a")
    assert words(found).startswith("If the model learnt from none of these groups, then")
    assert not later["case"].iloc[found.evidence.rows].isin(first["who"].iloc[learnt_rows]).any()
    with pytest.raises(ValueError, match="does not record the groups"):  # of one column or the other
        audit(visits(np.arange(200, 300)).rename(columns={"who": "case"}), bundle=tmp_path / "a")


def test_a_released_bundle_that_cannot_tell_its_groups_claims_nothing_of_new_ones(tmp_path):
    folder = released_groups(tmp_path)
    later, column = pd.read_csv(folder.with_name("table.csv")), load(folder).summary_["asked"]["group"]
    later = later.apply(lambda cells: cells + 0.001 if cells.dtype == float else cells)
    with pytest.raises(ValueError, match="does not record the groups"):
        audit(later, bundle=folder)
    assert audit(later, bundle=folder, group=column).promise.startswith("If the model learnt from none")


def test_another_model_or_threshold_on_the_same_rows_pays_and_further_claims_do_not(tmp_path):
    source = np.random.default_rng(0)
    y = source.random(400) < 0.5
    old, new = (expit(2 * y - 1 + source.normal(size=400)) for _ in range(2))

    def attempt(score, rows=slice(None), **options):
        return audit(y_true=y[rows], y_score=score[rows], independent=True, **options)

    assert [attempt(old, claims=each).attempt for each in ("error", "auc:True", "brier:True", "error")] == [
        1
    ] * 4
    second, wrong = attempt(new), ((new >= 0.5) != y).sum()
    assert (second.attempt, second.confidence) == (2, 0.93) and "attempt 2 on this table" in words(second)
    assert second.certificate == pytest.approx(beta.isf(0.035 / 2, wrong + 1, 400 - wrong))
    assert attempt(0.5 + (old - 0.5) / 2, claims="auc:True").attempt == 3  # its labels are the old model's
    assert [attempt(old, require=f"recall:True>={each}").attempt for each in (0.8, 0.7, 0.8)] == [4, 5, 4]
    assert attempt(old, slice(5, None)).attempt == 6
    assert audit(y_true=source.permutation(y), y_score=old, independent=True).attempt == 1
    second.save(tmp_path / "a")
    assert not verify(tmp_path / "a").failed


def released_groups(folder):
    with tarfile.open(Path(__file__).parents[2] / "study" / "bundles" / "bundles-1-claims.tar.gz") as file:
        file.extractall(folder, filter="data")
    return folder / "groups" / "bundle"


def test_verify_restates_a_released_claim_about_groups(tmp_path):
    folder = released_groups(tmp_path)
    findings, bundle = verify(folder), Bundle.read(folder)
    assert len(findings.restated) == len(bundle.summary["claims"]) and not findings.failed
    assert {claim["method"] for claim in load(folder).summary_["claims"]} <= {"Gaffke", "Clopper-Pearson"}
    first = bundle.summary["claims"][0]
    first["bound"] = 1e-6 if first["claim"] == "error" else 1 - 1e-6  # as a mean of ratios can be
    bundle.write(tmp_path / "wrong")
    assert "was stored as" in verify(tmp_path / "wrong").failed[0]
