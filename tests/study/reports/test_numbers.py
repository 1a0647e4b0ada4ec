"""The numbers that are worked out for the dashboard's pages."""

import math
from dataclasses import asdict, replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boundlab.bounds import Certificate, binary_kl
from boundlab.bounds.promise import confidence_text
from study.families import Metric
from study.families.pnn.settings import PNNSettings
from study.reports import names
from study.reports import run as anatomy
from study.reports.settings import suggestion
from study.results import Results, metric

EVIDENCE = Certificate(errors=9001, draws=150_000, n_cert=3000, kl=12.0, priors_tried=36, runs_tried=144)


def as_run(evidence):
    return pd.Series(asdict(evidence) | {"certificate": float(evidence)}, dtype=float)


def test_each_term_spends_its_own_part_of_the_budget():
    sampled, slack, kl, single, paid = anatomy.running_totals(EVIDENCE).values()
    assert sampled == 9001 / 150_000
    assert binary_kl(sampled, slack) == pytest.approx(math.log(2 / 0.01) / 150_000)
    assert binary_kl(slack, kl) == pytest.approx(12 / 3000)
    assert binary_kl(slack, single) == pytest.approx((12 + math.log(2 * math.sqrt(3000) / 0.025)) / 3000)
    assert single < paid == float(EVIDENCE)


def test_catonis_terms_add_up_too():
    evidence = replace(EVIDENCE, catoni=0.5)
    totals = list(anatomy.running_totals(anatomy.evidence_of(as_run(evidence))).values())
    assert totals == sorted(set(totals))
    assert totals[-1] == float(evidence) != float(EVIDENCE)


def test_a_what_if_is_the_certificate_of_the_evidence_that_it_imagines():
    assert anatomy.what_if(EVIDENCE, 3000) == float(EVIDENCE)
    assert anatomy.what_if(EVIDENCE, 300_000) == float(
        replace(EVIDENCE, n_cert=300_000, draws=15_000_000, errors=900_100)
    )
    assert anatomy.what_if(EVIDENCE, 3000, 0.993) == pytest.approx(
        float(replace(EVIDENCE, delta=0.005, delta_mc=0.002))
    )


def test_a_certificate_from_other_arithmetic_is_not_taken_apart():
    run = as_run(EVIDENCE)
    assert anatomy.evidence_of(run) == EVIDENCE
    assert anatomy.evidence_of(run.drop("kl")) is None
    assert anatomy.evidence_of(run.replace(float(EVIDENCE), 0.08)) is None


@given(st.floats(-1e6, 1e6) | st.integers(0, 10_000).map(lambda steps: steps / 10_000))
def test_a_table_rounds_a_bound_as_the_text_does(value):
    for name in ("certificate", "lower_per_row"):
        for near in (math.nextafter(value, -1e9), value, math.nextafter(value, 1e9)):
            assert names.as_shown(pd.Series([near], name=name)).item() == float(metric(name).text(near))


def test_a_table_rounds_a_rate_that_lies_halfway_as_the_text_does():
    rates = pd.Series([wrong / 20_000 for wrong in range(501, 601, 2)], name="test_error")
    shown = [f"{100 * rate:.2f}%" for rate in names.as_shown(rates)]
    assert shown == [names.measure_text("test_error", rate) for rate in rates]


def test_bounds_round_outwards():
    assert names.as_shown(pd.Series([0.12341], name="holdout_bound")).item() == 0.1235
    assert names.measure_text("lower_per_row", -0.12341) == "-0.1235"
    assert names.measure_text("upper_per_row", -0.12349) == "-0.1234"


@pytest.mark.parametrize(("family", "own", "best"), [("pnn", "94%", "94%"), ("search", "96.5%", "91.4%")])
def test_a_run_keeps_its_commands_confidence_and_a_pick_has_one_that_covers_them_all(family, own, best):
    runs = pd.DataFrame({"delta": [0.025, 0.05, 0.5], "delta_mc": [0.01, 0.001, 0.1], "certificate": 0.1})
    results = Results("s", "", family, "", {}, {}, [], runs.assign(dataset=["a", "a", "b"]), [], None)
    confidence, why = results.best_of("a")
    assert (confidence_text(results.confidence(results.runs.iloc[0])), confidence_text(confidence)) == (
        own,
        best,
    )
    assert ("add up" in why) == (own != best)


@pytest.mark.parametrize(
    ("best_first", "share", "advice"),
    [
        ([3, 1, 2], 0.5, "larger"),
        ([1, 3, 2], 0.5, "smaller"),
        ([2, 1, 3], 0.5, "Keep"),
        ([0, 1], 0.5, "keep"),
        ([3, 1], 0.01, "little"),
    ],
)
def test_the_advice_on_a_setting(best_first, share, advice):
    assert advice in suggestion(
        pd.DataFrame({"lr": best_first}).assign(c=lambda t: t.index), "lr", share, Metric("c"), PNNSettings
    )


def test_a_run_with_no_kl_is_charged_none():
    totals = anatomy.running_totals(replace(EVIDENCE, kl=0.0, catoni=0.5))
    assert totals["KL"] == totals["Form of Catoni's bound"] > totals["Monte Carlo slack"]


@pytest.mark.parametrize(
    ("name", "values", "advice"),
    [
        ("momentum", [0.99, 0.95, 0.9], "near its limit"),
        ("momentum", [0.9, 0.8, 0.5], "try larger"),
        ("dropout", [0, 0.1, 0.2], "near its limit"),
        ("lr", [0.1, 0.001, 0.001, 0.001, 0.1, 0.1, 0.1], "do not lean"),
    ],
)
def test_advice_stays_within_what_a_setting_can_be_and_what_the_runs_show(name, values, advice):
    runs = pd.DataFrame({name: values, "certificate": range(len(values))})
    assert advice in suggestion(runs, name, 0.5, Metric("certificate"), PNNSettings)
