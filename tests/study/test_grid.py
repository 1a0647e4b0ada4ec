"""A study from end to end, through the real Ray and MLflow."""

import io
import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from boundlab.bounds import Certificate, holdout_bound
from study.results import load_results, load_runs
from study.storage.stage_cache import StageCache
from study.tracking.client import Tracker

OUT = "out 100%41 ?#'é"
COLUMNS = """run_id study dataset seed status seconds certificate certificate_single confidence delta delta_mc
priors_tried n_cert draws empirical_error kl test_error posterior_mean_error prior_error prior_mean_error
holdout_bound majority_error prior_scale dropout prior_lr prior_momentum lr momentum prior_epochs epochs"""


@pytest.fixture
def again(first_study, tmp_path):
    """A copy of the finished study's folder, to go on in."""
    return shutil.copytree(first_study.folder, tmp_path / "again")


def finished(folder):
    return load_runs("mine", folder / OUT).query("status == 'finished'").set_index("run_id")


def assert_priced(runs, priors, tried):
    for run in runs.itertuples():
        evidence = {"errors": run.errors, "draws": run.draws, "n_cert": run.n_cert, "kl": run.kl}
        assert run.priors_tried == priors
        assert run.certificate_single == float(Certificate(**evidence))
        assert run.certificate == float(Certificate(**evidence, priors_tried=priors, runs_tried=tried))
        assert run.holdout_bound == pytest.approx(
            holdout_bound(run.holdout_errors, run.n_cert, 0.035 / priors)
        )


def test_it_ends_with_the_best_run_its_promise_and_what_to_open(first_study):
    printed, runs = first_study.printed, finished(first_study.folder)
    assert runs["certificate"].min() < 0.4
    assert f"Best run on =t: {runs['certificate'].idxmin()}" in printed
    for part in (
        "4 runs finished, 4 failed",
        "2 prior, 4 posterior",
        "at least 96.5%",
        "boundlab dashboard",
        "mlflow ui",
    ):
        assert part in printed


def test_diverged_runs_have_no_certificate_and_are_still_paid_for(first_study, command):
    runs = pd.read_csv(
        io.StringIO(
            command("study.report", "mine.yaml", "--out", OUT, "--csv", cwd=first_study.folder).stdout
        )
    )
    assert set(COLUMNS.split()) <= set(runs.columns)
    assert set(runs["dataset"]) == {"'=t"}
    failed = runs[runs["prior_lr"] > 1]
    assert set(failed["status"]) == {"failed"}
    assert failed["failure"].str.contains("the prior diverged").all()
    assert failed["certificate"].isna().all()
    assert_priced(finished(first_study.folder), priors=4, tried=8)


def test_mlflow_holds_curves_versions_the_fingerprint_and_the_best_weights(first_study):
    client, ranked = (
        Tracker(first_study.out)._client,
        finished(first_study.folder).sort_values("certificate").index,
    )
    assert [point.step for point in client.get_metric_history(ranked[0], "posterior/kl")] == [1, 2, 3]
    assert len(client.get_metric_history(ranked[0], "prior/objective")) == 20
    assert {"boundlab.fingerprint", "boundlab.version.torch"} <= set(client.get_run(ranked[0]).data.tags)
    assert {"prior.safetensors", "posterior.safetensors"} <= {
        file.path for file in client.list_artifacts(ranked[0])
    }
    assert not client.list_artifacts(ranked[-1])


def test_the_report_draws_figure_2_and_says_what_failed(again, command):
    printed = command("study.report", "mine", "--out", OUT, cwd=again).stdout
    assert "of 8 runs, 4 failed" in printed
    folder = again / OUT / "reports" / "mine" / "paper"
    assert (folder / "figure2.pdf").read_bytes().startswith(b"%PDF")
    assert (folder / "figure2.png").read_bytes().startswith(b"\x89PNG")
    best = pd.read_csv(folder / "best.csv")["certificate"].min()
    assert 0 <= best - finished(again)["certificate"].min() < 1e-4


def test_the_same_command_computes_nothing_and_finishes_a_half_written_run(first_study, again, command):
    tracker = Tracker(again / OUT)
    run = next(run for run in tracker.runs(tracker.find_study("mine")) if run.status == "finished")
    tracker.close(run, "running")
    printed = command("study.grid", "mine.yaml", "--out", OUT, cwd=again).stdout
    assert "Nothing was left to compute" in printed
    pd.testing.assert_frame_equal(load_runs("mine", again / OUT), load_runs("mine", first_study.out))
    assert len(tracker._client.get_metric_history(run.id, "posterior/kl")) == 3


def test_a_study_in_which_no_run_finishes_exits_1(again, command):
    printed = command(
        "study.grid", "mine.yaml", "--out", OUT, "--set", "prior_lr=1e30", status=1, cwd=again
    ).stdout
    assert "0 runs finished, 4 failed" in printed
    assert load_results("mine", again / OUT).notes["paper"] == "Some runs have other values of prior_lr."


def test_an_extension_pays_for_all_that_it_declared_even_if_it_was_stopped(first_study, again, command):
    store = again / OUT / "studies" / "mine.json"
    before = store.read_bytes()
    arguments = ["mine.yaml", "--out", OUT, "--set", "prior_scale=0.02,0.03,0.04"]
    with subprocess.Popen([sys.executable, "-m", "study.grid", *arguments], cwd=again) as stopped:
        while store.read_bytes() == before:
            assert stopped.poll() is None
            time.sleep(0.02)
        os.kill(stopped.pid, signal.SIGKILL)

    printed = command("study.grid", *arguments[:-1], "prior_scale=0.02", "--cluster=none", cwd=again).stdout
    assert "Stages computed: 2 posterior, 2 certify" in printed
    old, new = finished(first_study.folder), finished(again)
    assert len(new) == 6
    assert_priced(new, priors=10, tried=20)
    assert (new.loc[old.index, "certificate"] > old["certificate"]).all()


def test_a_truncated_stage_is_computed_again_to_the_same_result(first_study, again, command):
    tracker = Tracker(again / OUT)
    run = next(run for run in tracker.runs(tracker.find_study("mine")) if run.status == "finished")
    for key in run.tags["stages"].split():
        os.truncate(StageCache(again / OUT).path(key), 100)
    (again / OUT / "mlflow.db").unlink()
    assert (
        "1 prior, 1 posterior, 1 certify"
        in command("study.grid", "mine.yaml", "--out", OUT, "--cluster=none", cwd=again).stdout
    )
    results = finished(again)
    assert sorted(results["certificate"]) == sorted(finished(first_study.folder)["certificate"])
