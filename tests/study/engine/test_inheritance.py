"""The price of `inherit`: every prior that could have been chosen is paid for."""

import pytest

from study.config.dependencies import in_order, source_of
from study.config.study_file import Study, read_study_file
from study.engine.pipeline import Pipeline, Step
from study.engine.run_table import Listener
from study.families import Output
from tests.datasets import dataset_of

EVIDENCE = {"errors": 9, "draws": 100, "n_cert": 100, "kl": 0, "delta": 0.025, "delta_mc": 0.01}
METRICS = EVIDENCE | {
    "holdout_errors": 0,
    "majority_error": 0.5,
    "validation_loss": 1,
    "lml_lower": 0,
    "n_train": 9,
}


@pytest.fixture
def priced(table, tmp_path):
    """Run the last of some study files with made-up results. Return the priors and runs that it pays for."""

    def run(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.yaml").write_text(text)
        studies = in_order(Study(*read_study_file(str(tmp_path / f"{name}.yaml"))))
        pipeline = Pipeline([Step(s, source_of(s)) for s in studies], {"t": dataset_of("t", table)}, None, 0)
        for runner in pipeline.runners(pipeline.planner(), Listener, tmp_path):
            for run in list(runner.waiting.values()):
                for key in run.keys:
                    runner.run_table.store.put(key, Output(METRICS))
                runner.settle(run)
            choices = runner.close(None).choices["t"]
        return choices.priors, choices.runs

    return run


def erm(rates):
    return f"{{family: erm, grid: {{prior_lr: {rates}, prior_epochs: [1, 2]}}}}"


def heir(source, keys="prior_lr", rest="grid: {prior_scale: [0.01, 0.1]}"):
    return f"{{inherit: {{study: {source}.yaml, keys: [{keys}]}}, {rest}}}"


def test_a_source_with_no_priors_of_its_own_is_paid_for(priced):
    assert priced(a=erm([0.1, 0.2, 0.3]), h=heir("a")) == (2 * 3, 2 * 6)
    assert priced(g="{family: gp, grid: {seed: [0, 1, 2, 3]}}", k=heir("g", "seed")) == (2 * 4, 2 * 4)


def test_a_setting_that_shapes_only_the_heirs_prior_is_paid_for(priced):
    assert priced(
        a="grid: {p_min: [0.1, 0.2, 0.3]}", h=heir("a", "p_min", "grid: {prior_objective: quad}")
    ) == (3, 3)


def test_a_setting_of_the_posterior_costs_runs_and_no_prior(priced):
    assert priced(a="grid: {lr: [0.1, 0.2, 0.3]}", h=heir("a", "lr")) == (2, 2 * 3)


def test_sources_add_up_and_so_do_the_grids_of_one_source(priced):
    priced(a=erm([0.1, 0.2, 0.3]), h=heir("a"))
    assert priced(b=erm([0.1, 0.4]), h=heir("b")) == (2 * (3 + 2), 2 * (6 + 4))
    assert priced(b=erm([0.1, 0.5]), h=heir("b")) == (2 * (3 + 3), 2 * (6 + 6))
    assert priced(h=heir("b")) == (12, 24)


def test_a_chain_pays_for_each_link(priced):
    middle = heir("a", rest="family: erm, grid: {dropout: [0.1, 0.2]}")
    assert priced(a=erm([0.1, 0.2, 0.3]), m=middle, h=heir("m", "prior_lr, dropout"))[0] == 2 * 2 * 3


def test_settings_that_the_winner_leaves_idle_are_paid_for(priced):
    source = "grid: {prior_objective: [erm, dropout]}"
    priors, runs = priced(a=source, h=heir("a", "prior_objective", "grid: {dropout: [0.1, 0.2, 0.3]}"))
    assert min(priors, runs) >= 1 + 3
