"""Audits and fixed predictors, through the commands and the HTML report."""

import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from boundlab import audit, load
from boundlab.models.bundle import EVIDENCE, Bundle
from study.bundles.verify import verify

BAD = "<b>bad</b>"


def loans(seed, rows=600, shift=0):
    source = np.random.default_rng(seed)
    x = source.normal(size=rows)
    late = x + shift + 0.5 * source.normal(size=rows) > 0.5
    table = pd.DataFrame(
        {"id": [f"{seed}{n:04}" for n in range(rows)], "x": x, "sex": source.choice(["f", "m"], rows)}
    )
    return table.assign(y=np.where(late, BAD, "good"))


@pytest.fixture(scope="module")
def fixed(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixed")
    loans(0).to_csv(folder / "t.csv", index=False)
    flags = "--out=b", "--trials=2", f"--require=recall:{BAD}>=0.8", "--by=sex"
    printed = command("study.certify", "t.csv", *flags, cwd=folder).stdout
    return SimpleNamespace(folder=folder, printed=printed, summary=Bundle.read(folder / "b").summary)


def test_predict_gives_the_answers_that_were_counted(fixed, command):
    flags = "--keep=id", "--keep=y", "--probabilities"
    said = pd.read_csv(
        io.StringIO(command("study.predict", "b", "t.csv", *flags, cwd=fixed.folder).stdout),
        dtype={"id": str},
    )
    assert list(said) == ["id", "y", "prediction", f"probability_{BAD}", "probability_good"]
    assert said["id"].equals(loans(0)["id"])
    assert ((said["prediction"] == BAD) == (said[f"probability_{BAD}"] >= fixed.summary["threshold"])).all()
    held, recall = said.iloc[Bundle.read(fixed.folder / "b")[EVIDENCE]["rows"]], fixed.summary["claims"][0]
    by_sex = sum(claim["events"] for claim in fixed.summary["claims"][1:3])  # on rows of their own
    assert ((held["y"] == BAD) & (held["prediction"] == BAD)).sum() == recall["events"] + by_sex
    assert recall["bound"] >= 0.8
    assert "is met" in fixed.printed and "Where sex is 'f', it finds at least" in fixed.printed


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda b: b.summary["claims"][2].update(bound=0.99), "states claims"),
        (lambda b: b.summary.update(threshold=0.9), "states threshold"),
        (lambda b: b[EVIDENCE].update(rows=b[EVIDENCE]["rows"][::-1]), "other labels"),
        (
            lambda b: b["posterior.safetensors"].update(mean=-b["posterior.safetensors"]["mean"]),
            "answers are not",
        ),
    ],
)
def test_verify_recomputes_every_claim(edit, reason, fixed, tmp_path):
    assert not verify(fixed.folder / "b", str(fixed.folder / "t.csv")).failed
    edit(bundle := Bundle.read(fixed.folder / "b"))
    bundle.write(tmp_path / "b")
    assert reason in " ".join(verify(tmp_path / "b", str(fixed.folder / "t.csv")).failed)


def test_an_audit_of_a_bundle_leaves_out_its_rows_and_sees_drift(fixed, command, tmp_path):
    def audited(table, name, *more, status=0):
        table.to_csv(tmp_path / "new.csv", index=False)
        flags = "--bundle", fixed.folder / "b", "--out", name, *more
        return command("study.audit", "new.csv", *flags, cwd=tmp_path, status=status)

    assert "learnt from 500 of the 500 rows" in audited(loans(0)[:500], "a", status=2).stderr
    relabelled = loans(0)[:100].assign(y="good")  # A row is known by its inputs.
    mixed = json.loads(
        audited(pd.concat([relabelled, loans(1)]).sample(frac=1, random_state=0), "a", "--json").stdout
    )
    assert (mixed["n_cert"], mixed["contradicted"]) == (600, False)
    assert "Left out 100 rows" in mixed["warnings"][0]
    assert not verify(tmp_path / "a", str(tmp_path / "new.csv")).failed
    in_python = audit(load(fixed.folder / "b"), (rows := pd.read_csv(tmp_path / "new.csv")), rows["y"])
    assert (in_python.claims, in_python.bundle_claims) == (mixed["claims"], mixed["bundle_claims"])
    assert audited(loans(2, shift=2), "drifted", status=1).stdout.startswith("These rows contradict")


def test_an_audit_that_picks_a_threshold_writes_a_bundle_that_serves_it(fixed, tmp_path):
    loans(4).to_csv(file := tmp_path / "new.csv", index=False)
    found = audit(file, bundle=fixed.folder / "b", require=f"recall:{BAD}>=0.95", out=tmp_path / "a")
    said = load(tmp_path / "a").predict(loans(4))
    assert ((said == BAD) & (loans(4)["y"] == BAD)).sum() == found.claims[0]["events"]
    assert found.threshold < fixed.summary["threshold"] and "in the new bundle answers" in " ".join(
        str(found).split()
    )
    assert not verify(tmp_path / "a", str(file)).failed
    with pytest.raises(ValueError, match="learnt from 300 of the 300"):
        audit(loans(4)[:300], bundle=tmp_path / "a")


def test_columns_of_predictions_and_scores_are_audited(command, tmp_path):
    table = loans(3).assign(
        p=lambda t: 1 / (1 + np.exp(2 - 4 * t["x"])), said=lambda t: np.where(t["p"] >= 0.5, BAD, "GOOD")
    )
    table.assign(gappy=table["p"].mask(table.index == 4), who=table.index // 3).to_csv(
        tmp_path / "t.csv", index=False
    )

    def audited(name, *flags, status=0):
        return command(
            "study", "audit", "t.csv", "--target=y", f"--out={name}", *flags, cwd=tmp_path, status=status
        )

    score = "--score=p", f"--positive={BAD}"
    first, second = (
        json.loads(audited(n, *f, "--json").stdout) for n, f in enumerate([["--prediction=said"], score])
    )
    in_python = audit(tmp_path / "t.csv", target="y", prediction="said")
    assert first["claims"] == second["claims"] == in_python.claims
    assert first["claims"][0]["events"] == (table["said"].str.lower() != table["y"]).sum()
    printed = " ".join(
        audited("hard", *score, "--require=error<=0.001", "--group=who", status=1).stdout.split()
    )
    assert "cannot be shown" in printed and "groups weigh equally" in printed
    for name in ("0", "hard"):
        assert not verify(tmp_path / name, str(tmp_path / "t.csv")).failed
    for flags, message in [
        (["--score=gappy", f"--positive={BAD}"], "data row 5"),
        (["--score=x", f"--positive={BAD}"], "holds no probabilities"),
        (["--prediction=sad"], "Did you mean 'said'"),
        (["--prediction=sex"], "share no label"),
    ]:
        assert message in audited("never", *flags, status=2).stderr
    assert "holds no classifier" in command("study.predict", "0", "t.csv", cwd=tmp_path, status=2).stderr


def test_the_report_has_the_commands_claims_and_keeps_text_as_text(fixed, command, browser, tmp_path):
    command("study.report", fixed.folder / "b", "--html", tmp_path / "r.html")
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())
    shown = page.inner_text("body")
    for line in fixed.printed.split("\n\n")[0].splitlines():
        assert line.strip() in shown
    assert Bundle.read(fixed.folder / "b")["data.json"]["fingerprint"] in shown and len(asked) == 1
    assert page.locator(".dot").count() == len(fixed.summary["claims"])
    assert "is no report" in command("study.report", "b", "--html=t.csv", cwd=fixed.folder, status=2).stderr
