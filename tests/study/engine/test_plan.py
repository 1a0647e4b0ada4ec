from study.config.study_file import Study, read_study_file
from study.data.sources import Sources
from study.engine.plan import make_batches, phases, plan_runs
from study.families import Choices
from study.storage.ledger import Declared, Ledger


def e1(data="mnist", **overrides):
    study = Study(*read_study_file("e1"), overrides=overrides)
    return study, plan_runs(study, Sources().describe(data), study.expand(data))


def test_e1_has_864_runs_that_share_24_fits_and_144_priors():
    _, runs = e1()
    assert [len({run.keys[stage] for run in runs}) for stage in range(3)] == [24, 864, 864]
    assert len({run.prior for run in runs}) == 144


def test_every_seed_split_and_scale_is_another_prior_and_a_posteriors_setting_is_not():
    def priors(**overrides):
        return len({run.prior for run in e1(**overrides)[1]})

    assert priors(seed=[0, 1]) == priors(prior_fraction=[0.25, 0.5]) == priors(batch_size=[100, 250]) == 288
    assert priors(epochs=[1, 2], draws=[10, 20]) == 144
    assert priors(prior_fraction=0) == 6


def test_batches_hold_each_missing_output_once_and_only_runs_of_one_shape():
    study, runs = e1(epochs=[1, 2])
    done = {key for run in runs[:100] for key in run.keys}
    for phase in phases(study.family):
        batches = make_batches(study.family, runs, phase, done, workers=2, gpu=False)
        keys = [run.keys[phase[-1]] for batch in batches for run in batch.runs]
        assert sorted(keys) == sorted({run.keys[phase[-1]] for run in runs} - done)
        shape = study.family.stages[phase[0]].shape
        assert all(len({shape(run.settings) for run in batch.runs}) == 1 for batch in batches)
        assert max(len(batch.runs) for batch in batches) > 1


def test_the_ledger_only_grows_and_knows_a_data_set_by_its_name_or_its_rows(tmp_path):
    Ledger(tmp_path, "s").declare([("r1", Declared("a", "rows", "paper", "p1"))])
    later = [("r2", Declared("a", "edited", "smoke", "p2")), ("r3", Declared("b", "rows", "paper", "p1"))]
    Ledger(tmp_path, "s").declare([*later, ("r4", Declared("c", "other", "paper", "p3"))])
    assert Ledger(tmp_path, "s").choices("a", "rows") == Choices(priors=2, runs=3)
    assert Ledger(tmp_path, "s").choices("c", "other") == Choices(priors=1, runs=1)


def test_every_worker_gets_as_many_runs():
    study, runs = e1(dropout=0.1, prior_momentum=0.95)
    last = phases(study.family)[-1]
    for workers in (2, 3, 4, 12):
        sizes = [len(b.runs) for b in make_batches(study.family, runs, last, (), workers=workers, gpu=False)]
        assert len(sizes) % workers == 0
        assert max(sizes) - min(sizes) <= 1
