import time
from dataclasses import replace

import pytest

from study.bundles.verify import verify
from study.config.study_file import Study, read_study_file
from study.engine.logger import StudyLog
from study.engine.pipeline import Pipeline
from study.engine.plan import Batch, plan_runs
from study.engine.run_table import RunTable
from study.engine.worker import work
from study.families.independence import guarded
from study.fit.export import export
from study.reports.render.folder import write_report
from study.results import load_results
from study.storage.stage_cache import StageCache
from study.tracking.client import Tracker
from tests.datasets import dataset_of

pytestmark = pytest.mark.slow


def test_a_run_whose_trial_raised_is_failed_for_now_and_later_finished_in_place(table, tmp_path):
    (tmp_path / "s.yaml").write_text("grid: {width: 4, prior_epochs: 1, epochs: 1, draws: 1, lr: [0.1, 0.2]}")
    study, dataset = Study(*read_study_file(str(tmp_path / "s.yaml"))), dataset_of("t", table)
    runs = plan_runs(study, dataset.description, study.expand("t"))
    batch, record = Batch((runs[0],), range(3), 0), RunTable(study, runs, tmp_path, StudyLog(tmp_path)).open()

    broken = work(study.family, batch, dataset, {}, "no such device")
    assert not broken.outputs
    assert record.settle(runs[0], broken.error)
    before = load_results("s", tmp_path)
    assert before.gaps("paper") == ["t: of 2 runs, 1 failed and 1 yet to run."]
    assert "RuntimeError" in before.runs["failure"].item()

    record = RunTable(study, runs, tmp_path, StudyLog(tmp_path)).open()
    assert not record.is_settled(runs[0])
    for key, output in work(study.family, batch, dataset, {}, "cpu").outputs.items():
        StageCache(tmp_path).put(key, output)
    assert record.settle(runs[0])
    [after] = load_results("s", tmp_path).runs.itertuples()
    assert (after.run_id, after.status, after.failure) == (before.runs["run_id"].item(), "finished", "")


def test_repeated_rows_are_named_in_the_record_the_report_and_the_bundle(table, planned, compute, tmp_path):
    table[:100].sample(400, replace=True, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.yaml").write_text(
        "{data: [t.csv], grid: {width: 4, prior_epochs: 1, epochs: 1, draws: 1}}"
    )
    study, dataset, [run] = planned(tmp_path / "s.yaml")
    record = RunTable(
        study, [run], tmp_path, StudyLog(tmp_path)
    ).open()  # with no warnings, as earlier releases logged
    compute(study, dataset, run, record.store)
    record.settle(run)
    with pytest.raises(ValueError, match="do not look independent"):  # as nobody has vouched for it yet
        export(
            load_results("s", tmp_path).runs["run_id"].item(),
            tmp_path / "b",
            tmp_path,
            str(tmp_path / "t.csv"),
        )
    dataset, _ = guarded(dataset, classes=True, stated=True)
    RunTable(
        study, [run], tmp_path, StudyLog(tmp_path, Pipeline([], {"t": dataset}, None, 0).warnings)
    ).open()
    results, words = load_results("s", tmp_path), "of the 400 rows copy another"
    assert words in results.runs["warnings"].item()
    assert words in write_report(results, "paper", tmp_path / "report")
    export(results.runs["run_id"].item(), tmp_path / "b", tmp_path, str(tmp_path / "t.csv"))
    assert words in " ".join(verify(tmp_path / "b").warnings)


def test_a_choice_among_runs_with_other_deltas_holds_only_at_the_largest(table, planned, compute, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.yaml").write_text(
        "{data: [t.csv], grid: {width: 4, prior_epochs: 1, epochs: 1, draws: 1}}"
    )
    study, dataset, [run] = planned(tmp_path / "s.yaml")
    record = RunTable(study, [run], tmp_path, StudyLog(tmp_path)).open()
    compute(study, dataset, run, record.store)
    record.settle(run)
    assert load_results("s", tmp_path).runs["confidence"].item() == pytest.approx(0.965)

    for overrides in ({"delta": 0.1}, {"delta_mc": 0.05}):  # declared, and never run
        study, _, others = planned(tmp_path / "s.yaml", **overrides)
        record = RunTable(study, others, tmp_path, StudyLog(tmp_path)).open()
    assert load_results("s", tmp_path).runs["confidence"].item() == pytest.approx(0.85)
    assert "at least 85%" in study.family.describe(run.settings, record.logged[run.key].metrics)

    # An earlier release left each run at its own confidence, with the runs all counted.
    logged = replace(record.logged[run.key], started=int(1000 * time.time()))
    Tracker(tmp_path).write(logged, metrics={"confidence": 0.965}, revision=3)
    assert load_results("s", tmp_path).runs["confidence"].item() == 0.965
    RunTable(study, others, tmp_path, StudyLog(tmp_path)).open()
    assert load_results("s", tmp_path).runs["confidence"].item() == pytest.approx(0.85)
