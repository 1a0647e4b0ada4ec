"""study.certify, study.predict and study.verify, on one bundle that the real command makes."""

import io
import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import mpmath
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from boundlab.bounds import Certificate
from boundlab.bounds.rivals import all_bounds
from boundlab.models import mlflow_files
from boundlab.models.bundle import Bundle
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.fixed import procedure_for
from boundlab.models.ensemble.procedure import Options
from boundlab.models.results import Result
from study.bundles.base import labels_of
from study.bundles.verify import verify
from study.data.sources import Sources
from study.engine.searching import run_search
from study.results import load_runs

COLUMNS = """run_id study dataset seed status seconds certificate certificate_single confidence delta delta_mc
priors_tried n_cert draws empirical_error kl test_error posterior_mean_error prior_error prior_mean_error
holdout_bound majority_error""".split()  # noqa: SIM905


def test_the_summary_is_the_bundles_and_its_arithmetic_holds(certified):
    s = certified.summary
    assert s == json.loads((certified.bundle / "certificate.json").read_text())
    assert all(s[column] is not None for column in COLUMNS)
    own = [path for path in certified.bundle.iterdir() if path.name not in mlflow_files.NAMES]
    assert {path.suffix for path in own} == {".json", ".safetensors"}
    assert (s["confidence"], s["n_test"], s["n_prior"] + s["n_cert"]) == (0.99, 80, 319)
    q, room = mpmath.mpf(s["errors"]) / s["draws"], mpmath.log(2 / s["delta_mc"]) / s["draws"]
    sampled = mpmath.findroot(
        lambda p: q * mpmath.log(q / p) + (1 - q) * mpmath.log((1 - q) / (1 - p)) - room, (q, 0.9), "anderson"
    )
    exponent = s["catoni"] * sampled + (s["kl"] - mpmath.log(s["delta"])) / s["n_cert"]
    assert 0 <= s["certificate"] - mpmath.expm1(-exponent) / mpmath.expm1(-s["catoni"]) < 1e-10
    assert s["test_error"] < s["certificate"] < 0.2
    assert "Left out 1 rows with no target" in certified.progress and "'id'" in certified.progress


def test_each_trial_and_the_certificate_are_in_mlflow(certified):
    runs = load_runs(certified.summary["study"], certified.folder / "runs").set_index("run_id")
    assert runs["validation_loss"].count() == 8 and runs["kind"].nunique() >= 4
    assert runs.loc[certified.summary["run_id"], "certificate"] == certified.summary["certificate"]


def test_noise_in_the_certification_rows_gives_the_commands_prior_bit_for_bit(certified):
    dataset = Sources(target="label").load(str(certified.file))
    (labels, classes), inputs = labels_of(dataset), dataset.inputs.copy()
    rows, source = (
        load_file(certified.bundle / "split.safetensors")["certification"],
        np.random.default_rng(0),
    )
    inputs.loc[rows, ["a", "b", "c", "id"]] = source.normal(size=(len(rows), 4))
    inputs.loc[rows, "kind"], labels[rows] = "noise", source.integers(2, size=len(rows))
    procedure = procedure_for(
        inputs, labels, classes, Options(3, 0.2, reading=dataset.reading), ClaimOptions(confidence=0.99)
    )
    files = run_search(partial(procedure.learn_prior, trials=8)).predictor.to_files()
    stored = Bundle.read(certified.bundle)
    for name in files.keys() - {"posterior.safetensors"}:
        if name.endswith(".json"):
            assert json.loads(json.dumps(files[name])) == stored[name]
        else:
            assert {k: v.tobytes() for k, v in files[name].items()} == {
                k: v.tobytes() for k, v in stored[name].items()
            }


def test_the_statement_rounds_up_and_names_predictor_assumption_and_rivals(certified):
    summary = certified.summary | {"certificate": 0.123401, "warnings": ["Take care."]}
    text = " ".join(str(Result.logged("classification", summary, {"target": "label"})).split())
    wanted = [
        "at least 99%",
        "at most 12.35%",
        "drawn afresh",
        "independently",
        "Hold-out",
        "Majority",
        "not all together",
        "'=1+1'",
    ]
    assert all(words in text for words in [*wanted, "Warning: Take care."])


def test_predict_gives_the_users_labels_in_order_without_the_platform(certified, tmp_path):
    new = pd.concat([certified.frame.drop(index=7)] * 11)  # more than one block
    new[["kind", "c", "b", "a"]].assign(kind="unseen").to_csv(tmp_path / "new.csv", index=False)
    code = "import runpy, sys; sys.modules.update(ray=None, mlflow=None)\n"
    code += "runpy.run_module('study.predict', {}, '__main__')"
    done = subprocess.run(
        [sys.executable, "-c", code, certified.bundle, tmp_path / "new.csv"], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    said = pd.read_csv(io.BytesIO(done.stdout))
    assert list(said) == ["prediction"] and set(said["prediction"]) == {"'=1+1", 'né, "so"'}
    assert (said["prediction"].str.lstrip("'").to_numpy() != new["label"].to_numpy()).mean() < 0.1


def test_verify_passes_and_says_what_it_could_not_check(command, certified):
    printed = command("study.verify", certified.bundle, certified.file).stdout
    assert "fresh draws" in printed and "not checked: that the prior" in printed and "FAILED" not in printed
    alone = verify(certified.bundle)
    assert not alone.failed and "pass the data file" in alone.unchecked[0]


def test_a_warning_travels_with_the_number(command, certified, tmp_path):
    warnings, runs = (
        certified.summary["warnings"],
        load_runs(certified.summary["study"], certified.folder / "runs"),
    )
    assert "Left out 1 rows with no target" in warnings[0] and "'id'" in warnings[1]
    assert runs.dropna(subset="certificate")["warnings"].item().splitlines() == warnings
    assert (
        verify(certified.bundle).warnings
        == verify(certified.bundle, str(certified.file)).warnings
        == warnings
    )
    (tmp_path / "new.csv").write_text("a,b,c,kind\n1,1,1,mauve\n")
    assert (
        "'mauve'" in command("study.predict", certified.bundle, tmp_path / "new.csv", "--fresh-draws").stderr
    )


def rewritten(folder, change):
    """Edit a bundle, and mend its checksums as a careful forger would."""
    bundle = Bundle.read(folder)
    files = {
        name: {key: np.copy(v) if hasattr(v, "shape") else v for key, v in c.items()}
        for name, c in bundle.files.items()
    }
    change(files)
    replace(bundle, files=files).write(folder.with_name("forged"))
    return folder.with_name("forged")


def with_fewer_errors(files):

    s = files["certificate.json"]
    s["errors"] //= 2
    evidence = Certificate(**{name: s[name] for name in Certificate.__annotations__})
    s |= all_bounds(evidence, s["holdout_errors"], s["majority_error"])


def with_other_centres(files):
    [numbers] = (each for each in files["preprocessing.json"]["encoders"] if each["kind"] == "number")
    numbers["centre"] = [9.0] * len(numbers["centre"])


def with_swapped_rows(files):
    split = files["split.safetensors"]
    split["prior"][0], split["certification"][0] = split["certification"][0], split["prior"][0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda f: f["certificate.json"].update(certificate=0.01), "states certificate = 0.01"),
        (lambda f: f["certificate.json"].update(confidence=0.999), "states confidence"),
        (lambda f: f["certificate.json"].update(kl=9.0), "the weights give"),
        (lambda f: f["certificate.json"].update(n_cert=7), "whole passes"),
        (lambda f: f["certificate.json"].pop("delta"), "'delta' is missing"),
        (lambda f: f["posterior.safetensors"]["mean"].__setitem__(0, 5), "the weights give"),
        (lambda f: f["prior.safetensors"]["scale"].fill(0), "not finite"),
        (lambda f: f["model.json"]["network"].update(kind="os:system"), "malformed"),
        (with_other_centres, "contradicts"),
        (
            lambda f: f["split.safetensors"]["prior"].put(0, f["split.safetensors"]["certification"][0]),
            "overlap",
        ),
        (lambda f: f["data.json"]["labels"].reverse(), "lists the labels"),
        (with_swapped_rows, "not its seed's"),
        (with_fewer_errors, "contradicts"),
    ],
)
def test_an_edit_fails_with_its_reason_even_with_mended_checksums(certified, copied, change, reason):
    assert reason in " ".join(verify(rewritten(copied, change), str(certified.file)).failed)


def test_any_file_that_is_changed_cut_short_or_missing_fails_by_name(copied):
    for path in sorted(copied.iterdir()):
        whole = path.read_bytes()
        edited = whole[:-1] + bytes([whole[-1] ^ 1]) if path.suffix != ".json" else b'{"more": 1,' + whole[1:]
        for damaged in [whole[: len(whole) // 2], b"", None, *[edited] * (path.name != "bundle.json")]:
            path.unlink() if damaged is None else path.write_bytes(damaged)
            assert path.name in verify(copied).failed[0]
        path.write_bytes(whole.replace(b"\n", b"\r\n") if path.suffix == ".json" else whole)
    assert not verify(copied).failed


def test_other_data_fails_and_the_same_table_in_another_format_passes(command, certified, tmp_path):
    certified.frame.to_parquet(tmp_path / "same.parquet")
    certified.frame.assign(a=certified.frame["a"].shift()).to_csv(tmp_path / "other.csv", index=False)
    certified.frame.drop(columns="label").to_csv(tmp_path / "narrow.csv", index=False)
    assert not verify(certified.bundle, str(tmp_path / "same.parquet")).failed
    assert "other data" in verify(certified.bundle, str(tmp_path / "narrow.csv")).failed[0]
    assert "other data" in command("study.verify", certified.bundle, tmp_path / "other.csv", status=1).stdout


def test_predict_refuses_a_changed_or_later_bundle(command, certified, copied):
    (copied / "data.json").write_text("{}")
    assert "data.json has changed" in command("study.predict", copied, certified.file, status=2).stderr
    (copied / "bundle.json").write_text('{"format": 2}')
    assert "later Boundlab" in command("study.predict", copied, certified.file, status=2).stderr


@pytest.mark.parametrize(
    ("rows", "arguments", "complaint"),
    [
        (slice(None), ["--target", "a"], "does not look like classes"),
        (slice(12), [], "too few rows"),
        (lambda t: t["label"] == "no", [], "only one class"),
        (slice(None), ["--confidence", "96.5"], "between 0 and 1"),
        (slice(None), ["--model", "absent.py:build"], "absent.py: No such file"),
        (slice(None), ["--out", "t.csv"], "already exists"),
        (slice(None), ["--out", "runs"], "inside the bundle"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, table, tmp_path, rows, arguments, complaint):
    table[rows].to_csv(tmp_path / "t.csv", index=False)
    out = [] if "--out" in arguments else ["--out", "b"]
    done = command("study.certify", "t.csv", *out, *arguments, status=2, cwd=tmp_path)
    assert complaint in done.stderr and [path.name for path in tmp_path.iterdir()] == ["t.csv"]
