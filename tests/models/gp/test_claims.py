"""A regression's claims: in its fit, in an audit of its bundle, and under a monitor."""

import json
import tarfile
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

from boundlab import GPRegressor, audit, load, monitor
from boundlab.models.bundle import EVIDENCE, Bundle
from study.bundles.verify import verify

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ASKED = {"coverage": 0.8, "claims": ["mae", "within:0.5"], "cap": 2, "by": "shop", "gap": "shop"}


def sales(seed, rows=200, noise=0.3):
    source = np.random.default_rng(seed)
    x, shop = source.uniform(0, 6, rows), source.choice(["007", "7b"], rows)
    y = np.sin(x) + (shop == "007") + source.normal(0, noise, rows)
    return pd.DataFrame({"x": x, "shop": shop, "y": y})


def fit(table, **options):
    return GPRegressor(max_iter=15, **options).fit(table.drop(columns="y"), table["y"])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    (table := sales(0, 400)).to_csv((folder := tmp_path_factory.mktemp("gp")) / "t.csv", index=False)
    fit(table, **ASKED, independent=True, runs=folder / "runs").save(folder / "bundle")
    return folder


def test_claims_and_coverage_share_one_delta_on_rows_that_were_held_out(made):
    bundle, table = Bundle.read(made / "bundle"), sales(0, 400)
    held, summary = table.iloc[bundle[EVIDENCE]["rows"]], bundle.summary
    assert len(held) == 80 and not np.isin(held["y"], bundle["rows.safetensors"]["y"]).any()
    misses = abs(load(made / "bundle").predict(held) - held["y"])
    mae, within = summary["claims"][::4]
    assert mae["estimate"] == pytest.approx(misses.clip(upper=2).mean()) and mae["bound"] > mae["estimate"]
    hits = (misses <= 0.5).sum()
    assert within["bound"] == pytest.approx(beta.ppf(within["delta"], hits, 81 - hits))
    assert 0.0349 < summary["delta"] + sum(claim["delta"] for claim in summary["claims"]) <= 0.035


def test_verify_recomputes_each_claim_from_the_evidence_and_the_table(made, tmp_path):
    bundle = Bundle.read(made / "bundle")
    assert not verify(made / "bundle", str(made / "t.csv")).failed
    bound, hidden, moved = (deepcopy(bundle) for _ in range(3))
    bound.summary["claims"][1]["upper"] *= 0.9
    hidden.summary["claims"] = []
    for name in ("truth", "usual"):  # which leaves every claim as it is
        moved[EVIDENCE][name] = moved[EVIDENCE][name] + 1
    for name, edited in {"bound": bound, "hidden": hidden, "moved": moved}.items():
        edited.write(tmp_path / name)
        assert bool(verify(tmp_path / name).failed) == (name != "moved")
    assert "other evidence" in verify(tmp_path / "moved", str(made / "t.csv")).failed[0]


def test_a_second_claim_on_one_table_pays_for_the_first():
    first, same, second = (fit(sales(0, 60), claims=f"within:{x}", independent=True) for x in (1, 1, 2))
    assert [each.claims_[0]["delta"] for each in (first, same, second)] == [0.035, 0.035, 0.0175]
    assert second.result_.confidence == 0.93 and "attempt 2" in str(second.result_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"claims": text}, "Give claims='mae'") for text in ("error", "cost", "coverage", "mean:x", [abs])),
        ({"checks": "recall:a>=0.5"}, "predicts a quantity"),
        ({"coverage": 0.8, "by": "shop"}, "predicts a quantity"),
        ({"claims": "mae"}, "Give cap="),
        ({"cap": 1, "by": "town"}, "town"),
    ],
)
def test_what_a_regression_cannot_claim_says_what_to_give(options, message):
    with pytest.raises(ValueError, match=message):
        fit(sales(0), **options)


def test_an_audit_leaves_out_what_was_learnt_and_claims_what_the_bundle_does(made, tmp_path):
    new = sales(1)
    pd.concat([sales(0, 400), new]).sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    found = audit(tmp_path / "t.csv", bundle=made / "bundle", out=tmp_path / "a")
    said = load(made / "bundle").predict_table(new)
    coverage, mae, _ = found.claims
    assert coverage["events"] == new["y"].between(said["lower"], said["upper"]).sum() and mae["rows"] == 200
    assert mae["estimate"] == pytest.approx(abs(said["prediction"] - new["y"]).mean())
    assert len(found.bundle_claims) == 7 and not found.alarms and "Left out 400 rows" in str(found)
    assert not verify(tmp_path / "a", str(tmp_path / "t.csv")).failed

    worse = sales(2, noise=1.5)
    found = audit(load(made / "bundle"), worse.drop(columns="y"), worse["y"], claims="within:3")
    assert found.contradicted and "Share within the intervals is" in found.alarms[0]
    with pytest.raises(ValueError, match="predicts a quantity"):
        audit(new, bundle=made / "bundle", claims="error")


def test_whole_groups_are_held_out_and_an_audit_knows_them():
    def visits(seed, first):
        return sales(seed, 180).assign(who=[f"p{first + row // 3}" for row in range(180)])

    model, later = fit(visits(0, 0), cap=2, group="who"), visits(1, 40)
    assert (model.claims_[0]["groups"], model.claims_[0]["rows"]) == (12, 36)
    found = audit(model, later.drop(columns="y"), later["y"])
    assert (found.reading, found.n_groups) == ("groups", 40) and "each new 'who'" in str(found)


def test_common_inputs_stay_in_an_audit_unless_their_targets_are_copies_too():
    first, later = (sales(seed).assign(x=lambda t: t["x"].round()) for seed in (0, 1))
    model, mixed = fit(first), pd.concat([first[:100], later])
    assert audit(model, later.drop(columns="y"), later["y"], cap=2).n_cert == 200
    with pytest.raises(ValueError, match="100 rows equal one that the model learnt from"):
        audit(model, mixed.drop(columns="y"), mixed["y"], cap=2)
    with pytest.raises(ValueError, match="Give claims='mae'"):
        audit(model, later.drop(columns="y"), later["y"])


def test_a_series_that_has_grown_is_audited_on_its_new_rows():
    table = sales(0, 100).assign(x=np.arange(100.0))
    assert audit(fit(table[:70]), table.drop(columns="y"), table["y"], cap=2, independent=True).n_cert == 30


def test_a_subgroup_is_found_however_a_later_file_spells_it(tmp_path):
    fit(sales(0).assign(shop=[1, 2] * 100), cap=2, by="shop", independent=True).save(tmp_path / "b")
    sales(1).assign(shop=["1.0", "1", "02", "3"] * 50).to_csv(file := tmp_path / "t.csv", index=False)
    watched, audited = monitor(tmp_path / "b", file, tmp_path / "log"), audit(file, bundle=tmp_path / "b")
    for claims in (watched.claims, audited.bundle_claims):
        assert [claim["rows"] for claim in claims] == [200, 100, 50]


def test_a_monitor_watches_the_coverage_and_the_claims(made, tmp_path):
    first = monitor(made / "bundle", pd.concat([sales(0, 400)[:50], sales(1)]), tmp_path / "log")
    assert (first.alarm, first.rows, len(first.claims)) == (False, 200, 7)
    later = monitor(made / "bundle", sales(2, noise=0.6), tmp_path / "log")
    assert later.claims[0]["contradicted"] and "was to be at least 80%" in later.alarms[0]
    with pytest.raises(ValueError, match="Let its own model answer"):
        monitor(made / "bundle", sales(3).assign(said=0), tmp_path / "other", prediction="said")


def test_a_released_coverage_is_watched(tmp_path):
    for archive in (Path(__file__).parents[2] / "study" / "bundles").glob("*.tar.gz"):
        with tarfile.open(archive) as file:
            file.extractall(tmp_path / archive.name, filter="data")
    fits = {path.parent: json.loads(path.read_text()) for path in tmp_path.glob("*/*/bundle/fit.json")}
    promises = {path: each for path, each in fits.items() if each.get("coverage_promised")}
    assert {"reading" in each for each in promises.values()} == {True, False}
    for folder, summary in promises.items():
        table, target = pd.read_csv(folder.parent / "table.csv"), summary["target"]
        numbers = table.select_dtypes(float).drop(columns=target, errors="ignore")
        later = table.assign(**numbers * 1.001, **{target: table[target] + 100 * table[target].std()})
        found = monitor(folder, later, folder.parent / "new log")
        assert found.alarm and found.claims[0]["estimate"] == 0
