"""A `certify` that is killed, and the same command again."""

from dataclasses import replace

import pytest
import torch

from boundlab.models.pnn.objectives import Rows
from study.data.sources import Sources
from study.fit.certify import certify_table
from study.fit.checkpoint import Checkpoint, content_of
from study.fit.options import CertifyOptions
from study.results import load_runs


@pytest.fixture
def dataset(table, tmp_path):
    table[:200].to_csv(tmp_path / "t.csv", index=False)
    return Sources().load(str(tmp_path / "t.csv"))


@pytest.mark.parametrize("limit", [{"trials": 5}, {"minutes": 0.05}])
def test_it_makes_no_fit_twice_and_logs_no_trial_twice(limit, dataset, tmp_path, monkeypatch):
    options, kept, put = CertifyOptions(tmp_path / "b", runs=tmp_path / "runs", **limit), [], Checkpoint.put

    def put_and_die(checkpoint, key, fit):
        put(checkpoint, key, fit)
        kept.append(key)
        if len(kept) == 1 or (type(fit).__name__ == "Stored" and len(deaths) == 1):
            deaths.append(key)
            raise KeyboardInterrupt

    deaths = []
    monkeypatch.setattr(Checkpoint, "put", put_and_die)
    for _ in ("in the search", "in the last fits"):
        with pytest.raises(KeyboardInterrupt):
            certify_table(dataset, options, None)
    summary = certify_table(dataset, options, None).summary
    assert len(kept) == len(set(kept))
    assert len(load_runs("certify-t", options.runs)) == summary["trials"] + 1
    assert not list((options.runs / "unfinished").iterdir())
    if options.trials:
        whole = certify_table(dataset, replace(options, out=tmp_path / "whole"), None).summary
        assert (summary["certificate"], summary["members"]) == (whole["certificate"], whole["members"])


def test_a_fit_of_other_rows_is_never_taken():
    x, y = torch.zeros(9, 2), torch.zeros(9, dtype=torch.int64)
    others = [Rows(x, y), Rows(x[:8], y[:8]), Rows(x + torch.eye(9, 2), y), Rows(x, y + 1)]
    assert len(set(map(content_of, others))) == 4
