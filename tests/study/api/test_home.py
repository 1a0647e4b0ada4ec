"""A path that starts with ~ lies in the home folder, wherever it is given. Else a ledger would be split."""

import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import boundlab
from boundlab import CertifiedClassifier, CertifiedSearchCV, GPRegressor
from study.results import load_runs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def home(tmp_path, table, monkeypatch):
    """It holds a table of answers. Nothing may be written to the working folder."""
    home, work = tmp_path / "home", tmp_path / "work"
    home.mkdir()
    work.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(work)
    answers = {"old": table["a"] > 0, "new": table["b"] > 0, "y": table["label"] == "yes"}
    pd.DataFrame({"a": table["a"], **answers}).to_csv(home / "t.csv", index=False)
    yield home
    assert not list(work.iterdir())


def test_the_estimators_share_one_ledger_and_save_there(home, table):
    X, y = table[["a", "b"]], (table["label"] == "yes").astype(int)
    models = [
        CertifiedClassifier(trials=1, runs="~/runs"),
        CertifiedSearchCV(GaussianNB(), {}, runs="~/runs"),
        GPRegressor(coverage=0.8, max_iter=0, runs="~/runs"),
    ]
    for attempt, model in enumerate(models, 1):
        model.fit(X, y).save(f"~/{attempt}")
        assert boundlab.load(home / str(attempt)).summary_["attempt"] == attempt
        assert boundlab.load(f"~/{attempt}").summary_["attempt"] == attempt


def test_the_functions_and_the_commands_share_one_ledger(home, command):
    given = {"target": "y", "independent": True, "runs": "~/runs"}
    boundlab.audit("~/t.csv", prediction="old", out="~/old", **given).save("~/copy")
    flags = ["--target=y", "--prediction=new", "--independent", "--runs=~/runs", "--out=~/new"]
    assert "attempt 2" in command("study.audit", "~/t.csv", *flags, env={"HOME": str(home)}).stdout
    boundlab.compare("~/t.csv", prediction=["old", "new"], out="~/both", **given)
    later = pd.read_csv(home / "t.csv")[:100].assign(a=0.5)
    boundlab.monitor("~/old", later, "~/log", **given)
    assert {path.name for path in home.iterdir()} >= {"old", "copy", "new", "both", "log", "runs"}
    assert len(load_runs("audit-t", "~/runs")) == 2


def test_a_study_reads_and_writes_there(home):
    import study

    file = {"family": "erm", "data": ["~/t.csv"], "grid": {"prior_epochs": 1}}
    (run,) = study.run(file, out="~/runs", cluster="none", independent=True)["run_id"]
    assert study.load_run(run, "~/runs").id == run
