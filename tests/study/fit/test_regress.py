"""From a table to a regression bundle, and on to predict, verify and export."""

import io
import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from boundlab import GPRegressor, load
from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from boundlab.models.gp import time_plan
from boundlab.models.verifying import regression
from boundlab.models.verifying.findings import Findings
from study import regress
from study.bundles.predicting import predict
from study.bundles.verify import verify
from study.families import Job, Output
from study.families.base import StudyRun
from study.families.gp import GP
from study.families.gp.settings import GPSettings
from study.families.gp.stages import fit
from tests.datasets import dataset_of


def houses(rows=150):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(rows), "area": random.uniform(30, 200, rows).round(1)})
    table["town"] = random.choice(["Aue", "Bonn"], rows)
    table["rooms"] = np.where(random.random(rows) < 0.1, np.nan, random.integers(1, 6, rows))
    table["price"] = (
        3000 * table["area"] + 90_000 * (table["town"] == "Bonn") + random.normal(0, 8000, rows)
    ).round()
    return table


def run(folder, *flags, data="houses.csv", status=0):
    """Run the command in this process, and return the summary that it wrote."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            sys,
            "argv",
            ["", str(folder / data), "--out", str(folder / "bundle"), f"--runs={folder}/runs", *flags],
        )
        assert regress._main() == status
    return json.loads((folder / "bundle" / "fit.json").read_text())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    houses().to_csv((folder := tmp_path_factory.mktemp("regress")) / "houses.csv", index=False)
    run(folder, "--method", "neighbour", "--test-fraction", "0.4", "--seed", "3")
    return folder


def test_an_unmet_check_keeps_the_bundle_and_exits_1(tmp_path, capsys):
    houses().to_csv(tmp_path / "houses.csv", index=False)
    checks = "--check=mae<=100", "--check=within:40000>=0.5"
    summary = run(tmp_path, "--kernel=rbf", "--cap=50000", "--by=price:400000", *checks, status=1)
    assert [check["met"] for check in summary["checks"]] == [False, True] and len(summary["claims"]) == 6
    assert capsys.readouterr().out.startswith("The check mae<=100 cannot be shown")
    assert not verify(tmp_path / "bundle", str(tmp_path / "houses.csv")).failed


def test_the_commands_agree_with_scikit_learn_in_the_users_units(command, tmp_path):
    table = houses().drop(columns=["rooms", "town"])
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    (tmp_path / "new.csv").write_text("AREA\n55\n400\n")
    printed = command("study.regress", "t.csv", "--out", "b", "--json", "--kernel=matern32", cwd=tmp_path)
    summary = json.loads(printed.stdout)
    assert summary == json.loads((tmp_path / "b" / "fit.json").read_text())
    assert (summary["method"], summary["n_train"], summary["rmse"]) == ("exact", 150, None)
    assert "target 'price'" in printed.stderr

    learnt, x, y = (
        json.loads((tmp_path / "b" / "model.json").read_text()),
        table[["area"]].values,
        table["price"].values,
    )
    kernel = learnt["outputscale"] * Matern(learnt["lengthscales"][0] * x.std(), nu=1.5)
    oracle = GaussianProcessRegressor(kernel, alpha=learnt["noise"], optimizer=None)
    oracle.fit(x, (y - y.mean()) / y.std() - learnt["mean"])
    assert summary["lml_lower"] <= oracle.log_marginal_likelihood_value_ <= summary["lml_upper"]
    means, deviations = oracle.predict([[55], [400]], return_std=True)
    predicted = pd.read_csv(io.StringIO(command("study.predict", "b", "new.csv", cwd=tmp_path).stdout))
    np.testing.assert_allclose(
        predicted["prediction"], (means + learnt["mean"]) * y.std() + y.mean(), rtol=1e-6
    )
    np.testing.assert_allclose(
        predicted["std"], np.sqrt(deviations**2 + learnt["noise"]) * y.std(), rtol=1e-6
    )


def test_the_test_scores_are_those_of_the_bundles_own_predictions(made):
    bundle = Bundle.read(made / "bundle")
    summary, prices = bundle["fit.json"], houses()["price"]
    learnt = prices.isin(bundle["rows.safetensors"]["y"]).to_numpy()
    assert (learnt.sum(), summary["n_test"]) == (90, 60)
    predicted = pd.concat(predict(bundle, made / "houses.csv", 0))[~learnt]
    errors, unit = prices[~learnt].to_numpy() - predicted["prediction"], prices[learnt].std(ddof=0)
    nlpd = np.log(2 * np.pi) / 2 + np.log(predicted["std"] / unit) + (errors / predicted["std"]) ** 2 / 2
    expected = {
        "target_rmse": (errors**2).mean() ** 0.5,
        "rmse": (errors**2).mean() ** 0.5 / unit,
        "nlpd": nlpd.mean(),
        "coverage": (errors.abs() < 1.96 * predicted["std"]).mean(),
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=1e-6)
    assert 6000 < summary["noise_std"] < 10_000
    assert summary["lml_lower"] <= summary["lml_exact"] <= summary["lml_upper"]


def test_python_gives_what_the_command_does(tmp_path, capsys):
    (table := houses()).to_csv(tmp_path / "houses.csv", index=False)
    theirs = run(tmp_path, "--coverage=0.8", "--confidence=0.9", "--test-fraction=0.2", "--seed=4")
    with pytest.warns(UserWarning, match="Left out as an identifier"):
        model = GPRegressor(kernel="auto", coverage=0.8, confidence=0.9, test_fraction=0.2, random_state=4)
        model.fit(table.drop(columns="price"), table["price"]).save(tmp_path / "python")
    assert model.summary_ == {
        key: theirs[key] for key in theirs.keys() - {"dataset", "seconds", "run_id", "study"}
    }
    assert str(model.result_) in capsys.readouterr().out
    assert "in at least 80% of new rows. That is typically the prediction +/- " in model.result_.promise
    for folder in ("bundle", "python"):
        pd.testing.assert_frame_equal(
            load(tmp_path / folder).predict_table(table), model.predict_table(table)
        )
    assert verify(tmp_path / "python", str(tmp_path / "houses.csv")).failed == []


def test_verify_passes_and_says_what_it_could_not_check(made):
    alone, with_data = verify(made / "bundle"), verify(made / "bundle", str(made / "houses.csv"))
    assert alone.failed == with_data.failed == []
    assert "pass the data file" in alone.unchecked[0]
    assert "60 test rows" in with_data.passed[-1]


@pytest.mark.parametrize(
    ("file", "key", "reason"),
    [
        *(("fit.json", key, f"states {key}") for key in ("lml_lower", "lml_upper", "lml_exact", "n_train")),
        *(("fit.json", key, f"states {key}") for key in ("noise_std", "rmse", "nlpd", "coverage")),
        ("model.json", "noise", "states lml_lower"),
        ("rows.safetensors", "y", "not those of the table's split"),
        ("weights.safetensors", "v", "'weights' in the weights"),
        *(("weights.safetensors", key, f"{key!r} in the weights") for key in ("weights", "basis", "product")),
    ],
)
def test_an_edit_fails_even_under_a_new_checksum(file, key, reason, made, tmp_path):
    bundle = Bundle.read(made / "bundle")
    value = bundle[file][key]
    if isinstance(value, np.ndarray):
        bundle[file][key] = value = value.copy()
        value.flat[3] += 0.01 * np.abs(value).max() + 0.01
    else:
        bundle[file][key] += 0.01
    bundle.write(tmp_path / "edited")
    assert reason in " ".join(verify(tmp_path / "edited", str(made / "houses.csv")).failed)


def test_other_data_and_a_truncated_file_fail(made, tmp_path):
    houses().replace({"Aue": "Ulm"}).to_csv(tmp_path / "other.csv", index=False)
    assert "is other data" in verify(made / "bundle", str(tmp_path / "other.csv")).failed[0]
    weights = shutil.copytree(made / "bundle", tmp_path / "cut") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-8])
    assert verify(tmp_path / "cut").failed == ["weights.safetensors is truncated or damaged"]


def test_too_little_time_takes_fewer_rows_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(time_plan, "_FEWEST_ROWS", 40)
    monkeypatch.setattr(time_plan, "_LEAST_SECONDS", 0)
    houses().to_csv(tmp_path / "houses.csv", index=False)
    summary = run(tmp_path, "--minutes", "0.01", "--method", "cglb", "--test-fraction", "0.2")
    assert (summary["n_train"], summary["n_unused"], summary["converged"]) == (40, 80, False)
    printed = " ".join(capsys.readouterr().out.split())
    assert "80 were left out" in printed
    assert "The time ran out" in printed
    lower, upper = map(
        float, printed.partition("likelihood lies between ")[2].partition(" nats")[0].split(" and ")
    )
    assert lower <= summary["lml_lower"] <= summary["lml_exact"] <= summary["lml_upper"] <= upper
    assert verify(tmp_path / "bundle", str(tmp_path / "houses.csv")).failed == []


def test_a_files_own_test_set_is_kept_aside(tmp_path):
    x, y = houses(40)[["area"]].to_numpy(), houses(40)["price"].to_numpy()
    np.savez(tmp_path / "a.npz", x_train=x[:30], y_train=y[:30], x_test=x[30:], y_test=y[30:])
    assert run(tmp_path, data="a.npz")["n_test"] == 10
    assert sorted(Bundle.read(tmp_path / "bundle")["rows.safetensors"]["y"]) == sorted(y[:30])


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (houses(), "--target town", "not a column of numbers: it holds 'Aue|Bonn'"),
        (houses(), "--coverage 0.999", "needs 3,514 rows"),
        (houses(), "--minutes 0.001", "too short"),
        (houses(), "--group town", "only 2 groups"),
        (houses(9), "", "too few rows"),
        (houses(), "--test-fraction 0.99", "lower --test-fraction"),
        (houses().assign(price=1), "", "only one value"),
        (houses()[["id", "price"]], "", "no inputs but identifiers"),
        (houses(20_001), "--method exact", "at most 20,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_cannot_be_fitted_is_refused(table, flags, message, tmp_path):
    table.to_csv(tmp_path / "houses.csv", index=False)
    with pytest.raises(InputError, match=message):
        run(tmp_path, *flags.split())
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize(
    "changes",
    [{"method": "sgpr"}, {"method": "neighbour"}, {"method": "iterative"}, {"hyperparameters": "exact"}],
    ids=str,
)
def test_an_exported_run_has_the_runs_own_figures(changes):
    dataset, settings = (
        dataset_of("t", houses()),
        GPSettings(n_inducing=6, n_neighbours=3, max_iter=4, **changes),
    )
    [output] = fit(dataset, [Job(settings, {})], "cpu")
    bundle = GP().export(StudyRun("1", "s", settings, output.metrics, {"fit": output}), dataset)
    assert {name: bundle["fit.json"][name] for name in output.metrics} == pytest.approx(output.metrics)
    regression.verify(bundle, dataset, findings := Findings())
    assert findings.failed == []


def test_a_run_of_the_first_release_is_exported_from_its_hyperparameters(capsys):
    dataset, settings = dataset_of("t", houses().dropna()), GPSettings(method="cglb", n_inducing=6)
    notes = {"lengthscales": [9.0, 2.0, 9.0, 3.0, 3.0], "outputscale": 2.0, "noise": 0.01, "mean": 0.0}
    bundle = GP().export(StudyRun("1", "s", settings, {}, {"fit": Output(notes=notes)}), dataset)
    assert "chosen afresh" in capsys.readouterr().err
    assert bundle["model.json"]["lengthscales"] == pytest.approx(notes["lengthscales"])
    regression.verify(bundle, dataset, findings := Findings())
    assert findings.failed == []
