"""Bad input exits 2 with a message that says what to do, and writes nothing."""

import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("e11", "unknown study 'e11'. Did you mean 'e1'?"),
        ("e1 --set prior_scael=0.1", "Did you mean 'prior_scale'?"),
        ("e1 --set dropout=0.1,2", "dropout = '2' is not allowed: it should be less than 1"),
        ("e1 --set dropout", "Write KEY=VALUE"),
        ("e1 --seeds 0", "from 1 to"),
        ("e1 --trials 5", "Add --search optuna"),
        ("e1 --search optuna --trials 0", "from 1 to"),
        ("e1 --gpus-per-trial nan", "0.01 to 1"),
        ("e1", "cannot get mnist: OpenML could not be reached"),
        ("e1 --data-dir nowhere", "nowhere does not exist"),
        ("e1 --data missing.csv", "cannot read missing.csv"),
        ("e1 --data t.csv --target lable", "Did you mean 'label'?"),
        ("e1 --data t.csv --target a", "does not look like classes"),
        ("e1 --data t.csv --set architecture=cnn4", "needs images"),
        ("e1 --data t.csv --set train_fraction=0.005", "too few rows"),
        ("e1 --data t.csv --out t.csv/runs", "cannot write to t.csv/runs"),
    ],
)
def test_grid(arguments, message, refused, table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    assert message in refused(f"grid {arguments}")
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.parametrize(
    "line",
    [
        "grid e1 --target a --target b",
        "grid e1 --scale paper --scale smoke",
        "grid e1 --set lr=1 --set lr=2",
        "report e1 --out a --out b",
        "dashboard --port 8501 --port 8502",
        "describe t.csv --sheet a --sheet b",
        "describe t.csv --type a=number --type a=text",
        "certify t.csv --out m --confidence 0.9 --confidence 0.99",
        "audit t.csv --out m --prediction a --prediction b",
        "regress t.csv --out m --out n",
        "export best --study a --study b --out m",
        "predict m t.csv --seed 0 --seed 1",
        "verify m --header 0 --header 1",
    ],
)
def test_no_option_replaces_an_earlier_use_of_itself(line, refused):
    assert re.search("twice|two types", refused(line))


def test_a_named_cluster_that_does_not_answer_is_no_quiet_local_run(command, tmp_path, free_port):
    env = {"RAY_ADDRESS": f"127.0.0.1:{free_port()}"}
    assert "no Ray cluster answers" in command("study.grid", "e1", status=2, cwd=tmp_path, env=env).stderr


def test_a_report_of_nothing(refused, tmp_path):
    assert "no study has run there" in refused("report e1")
    assert not list(tmp_path.iterdir())


def test_a_dry_run_needs_no_data_and_writes_nothing(command, tmp_path):
    printed = command("study.grid", "e1", "--dry-run", cwd=tmp_path).stdout
    for part in ("864 runs", "prior (shared): 24", "distinct priors: 144", "MB of disk"):
        assert part in printed
    assert not list(tmp_path.iterdir())


def test_no_commands_help_waits_for_a_heavy_import():
    code = (
        "import importlib, pkgutil, sys, study;"
        "verbs = [m.name for m in pkgutil.iter_modules(study.__path__) if not m.ispkg];"
        "[importlib.import_module(f'study.{verb}') for verb in verbs];"
        "print('regress' in verbs, sorted({'mlflow', 'pandas', 'ray', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True []"


def test_reading_a_study_imports_nothing_heavy():
    code = (
        "import sys, boundlab.bounds, study.grid; from study.config.study_file import *;"
        "Study(*read_study_file('e1'));"
        "print(sorted({'mlflow', 'pandas', 'ray', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
