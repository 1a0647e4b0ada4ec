"""The fixed predictor: what it may learn from, and that the one that runs is the one that was counted."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from boundlab import CertifiedClassifier, load
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.fixed import procedure_for
from boundlab.models.ensemble.members import folds
from boundlab.models.ensemble.procedure import Options
from boundlab.models.tabular.splits import Cut, split_groups
from study.bundles.verify import verify
from study.engine.searching import run_search

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("asked", [{"independent": True}, {"group": "who"}, {"time": "when"}], ids=str)
def test_no_held_out_row_shapes_the_model_or_its_share(asked, table):
    inputs = table[["a", "b", "kind"]].assign(who=table.index // 4, when=table.index // 3)

    def learn(inputs, labels):
        procedure = procedure_for(inputs, labels, [0, 1], Options(), ClaimOptions(**asked), fixed=True)
        return learnt(procedure)

    first = learn(inputs, labels := (table["label"] == "yes").to_numpy(np.int64))
    held, source = first.split.certification, np.random.default_rng(0)
    inputs.loc[held, ["a", "b"]], labels[held] = (
        source.normal(size=(len(held), 2)),
        source.integers(2, size=len(held)),
    )
    second = learn(inputs, labels)
    np.testing.assert_equal(first.predictor.to_files(), second.predictor.to_files())
    assert first.summary["certificate"] < 0.3 and second.summary["certificate"] > 0.5
    assert ("who" in first.predictor.preprocessing.columns) == ("group" not in asked)


def learnt(procedure):
    return procedure.certify(run_search(partial(procedure.learn_prior, minutes=1, trials=1)))


def test_no_group_lies_in_two_folds():
    keys, cut = np.random.default_rng(0).integers(40, size=500), Cut(0, 0.5, 0.1)
    ordered = keys[split_groups(keys, cut).prior]
    for fold in folds(len(ordered), (np.flatnonzero(np.diff(ordered)) + 1).tolist()):
        assert not set(ordered[fold]) & set(np.delete(ordered, fold))


@pytest.mark.parametrize("reading", ["distinct", "groups", "back-test"])
def test_coin_flips_on_dependent_rows_certify_nothing_by_default(reading, tmp_path):
    source = np.random.default_rng(0)
    X = pd.DataFrame(source.normal(size=(80, 3)).repeat(6, 0)).add_prefix("x")
    y = pd.Series(source.integers(2, size=80).repeat(6), name="y")
    if reading == "groups":
        X = (X + 0.01 * source.normal(size=X.shape)).assign(who=source.permutation(80).repeat(6))
    elif reading == "back-test":
        X = (X + source.normal(size=X.shape)).cumsum().assign(day=pd.date_range("2020", periods=480))
    model = CertifiedClassifier(trials=2).fit(X, y)
    assert model.summary_["reading"] == reading and float(model.certificate_) > 0.5
    model.save(tmp_path / "b")
    X.assign(y=y).to_parquet(tmp_path / "t.parquet")
    assert not verify(tmp_path / "b", str(tmp_path / "t.parquet")).failed


def test_free_text_is_learnt_from():
    source, words = np.random.default_rng(0), [f"w{n}" for n in range(60)]
    y = source.choice(["up", "down"], 300)
    X = pd.DataFrame(
        {"say": [" ".join([*source.choice(words, 5), {"up": "fine", "down": "poor"}[label]]) for label in y]}
    )
    assert CertifiedClassifier(predictor="fixed", trials=1).fit(X, y).certificate_ < 0.1


def test_a_saved_model_answers_as_it_was_counted_and_verifies(table, tmp_path):
    X, y = table.drop(columns=["label", "b"]), table["label"]
    model = CertifiedClassifier(trials=2, require="error<=0.2", by=["kind"]).fit(pa.table(X), y)
    model.save(tmp_path / "b")
    loaded, held = load(tmp_path / "b"), model._certified.split.certification
    said = loaded.predict(X[X.columns[::-1]].iloc[held])
    answered = pd.notna(said)
    assert 0 < answered.sum() < len(held) and loaded.summary_["requirement"]["met"]
    assert (answered.sum(), (said != y.to_numpy()[held])[answered].sum()) == (
        model.claims_[0]["rows"],
        model.claims_[0]["events"],
    )
    assert (
        [loaded.predict(X.iloc[[row]])[0] for row in held[:20]]
        == list(said[:20])
        == list(model.predict(X.iloc[held[:20]]))
    )
    X.assign(label=y).to_csv(tmp_path / "t.csv", index=False)
    assert not verify(tmp_path / "b", str(tmp_path / "t.csv")).failed
