"""The one function behind `certify` and CertifiedClassifier: where it runs, and what it remembers."""

import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

from boundlab import CertifiedClassifier
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.procedure import Procedure
from boundlab.models.errors import InputError
from boundlab.models.pnn.objectives import Rows
from boundlab.models.steps import Shared
from study.data.sources import Sources
from study.fit.certify import certify_table
from study.fit.options import CertifyOptions
from study.results import load_results
from study.storage.stage_cache import StageCache

pytestmark = pytest.mark.slow

NET = """
from torch import nn
from sizes import WIDTH

class Net(nn.Sequential):
    def __init__(self, inputs, classes):
        super().__init__(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, classes))
"""


@pytest.fixture
def dataset(table, tmp_path):
    table[:120].to_csv(tmp_path / "t.csv", index=False)
    return Sources().load(str(tmp_path / "t.csv"))


def certify(dataset, options, **changes):
    return certify_table(dataset, replace(options, **changes), ClaimOptions())[1].summary


def numbered(runs):
    """Return the numbers of the attempts in the ledger."""
    files = (runs / "attempts").glob("*.json")
    return [entry[0] for path in files for entry in json.loads(path.read_bytes())["attempts"]]


def without_its_record(summary):
    return {key: summary[key] for key in summary.keys() - {"dataset", "seconds", "run_id", "study"}}


def test_the_command_and_python_give_the_same_result(command, dataset, tmp_path, monkeypatch):
    arguments = "t.csv --out b --trials 7 --minutes 0.05 --seed 3 --cluster none --json".split()  # noqa: SIM905
    printed = json.loads(command("study.certify", *arguments, cwd=tmp_path).stdout)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    frame = pd.read_csv(tmp_path / "t.csv")
    model = CertifiedClassifier(trials=7, minutes=0.05, random_state=3).fit(
        frame.iloc[:, :-1], frame["label"]
    )
    assert without_its_record(json.loads(json.dumps(model.summary_))) == without_its_record(printed)
    assert not list((tmp_path / "empty").iterdir())


def test_rays_workers_get_the_users_class_and_its_neighbour(command, dataset, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "net.py").write_text(NET)
    (tmp_path / "mine" / "sizes.py").write_text("WIDTH = 4")
    given = ["study.certify", "t.csv", "--model", "mine/net.py:Net", "--trials", 1, "--json"]
    on_ray = command(*given, "--out", "a", cwd=tmp_path)
    here = command(*given, "--out", "b", "--cluster", "none", cwd=tmp_path)
    assert "on this machine" in on_ray.stderr and "on this process" in here.stderr
    assert without_its_record(json.loads(on_ray.stdout)) == without_its_record(json.loads(here.stdout))


@pytest.mark.parametrize("trials", [3, None])
def test_a_killed_command_makes_no_fit_twice_and_is_one_attempt(trials, dataset, tmp_path, monkeypatch):
    options = CertifyOptions(tmp_path / "b", runs=tmp_path / "runs", minutes=0.05, trials=trials)
    kept, deaths, put, score = [], [], StageCache.put, Procedure.certify

    def put_and_die(cache, key, output):
        put(cache, key, output)
        kept.append(key)
        if len(kept) == 1 or ("layout" in output.notes and len(deaths) == 1):
            deaths.append(key)
            raise KeyboardInterrupt

    def die_once(*given, **more):
        monkeypatch.setattr(Procedure, "certify", score)
        raise KeyboardInterrupt

    monkeypatch.setattr(StageCache, "put", put_and_die)
    monkeypatch.setattr(Procedure, "certify", die_once)
    for entered in ([], [], [1]):  # in the search, in the last fits, and as it begins to score
        with pytest.raises(KeyboardInterrupt):
            certify(dataset, options)
        assert numbered(options.runs) == entered
    summary = certify(dataset, options)
    assert len(kept) == len(set(kept)) and numbered(options.runs) == [1]
    log = load_results("certify-t", options.runs)
    assert len(log.runs) == summary["trials"] + 1 and log.scales == ["command"] and not log.gaps("command")
    assert not list((options.runs / "unfinished").iterdir())
    if trials:
        assert without_its_record(certify(dataset, options, out=None, runs=None)) == without_its_record(
            summary
        )


def test_a_fit_of_other_rows_is_never_taken():
    x, y = torch.zeros(9, 2), torch.zeros(9, dtype=torch.int64)
    others = [Rows(x, y), Rows(x[:8], y[:8]), Rows(x + torch.eye(9, 2), y), Rows(x, y + 1)]
    assert len({Shared(rows, rows).key for rows in others}) == 4


def test_without_its_ledger_it_stops_and_without_its_cache_it_says_so(dataset, tmp_path, capsys):
    options = CertifyOptions(tmp_path / "b", runs=tmp_path, minutes=0.05, trials=2)
    for name in ("attempts", "unfinished"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="would go unpaid"):
        certify(dataset, options)
    (tmp_path / "attempts").unlink()
    certify(dataset, options)
    assert capsys.readouterr().err.count("A kill would lose the search") == 1
