"""The real `ray up` and the plain study command, from a laptop that shares no disk with the nodes."""

import json
import signal

import psutil
import pytest
from sklearn.naive_bayes import GaussianNB

from boundlab import CertifiedSearchCV
from study.bundles.verify import verify
from study.fit.export import best_run, export
from study.results import load_runs
from tests.manual import files_of

STUDY = """
data: [t.csv]
metrics: mine.py:slack
grid: {architecture: "mine.py:Residual", objective: {use: "mine.py:tempered", beta: 0.1},
       prior_epochs: 2, epochs: [1, 2, 3, 4], draws: 1000, batch_size: 50}
"""
# Added to the laptop's code after `ray up`. A node notes each batch, and holds it until the test lets it go.
SPY = """

def work(family, batch, *arguments, work=work):
    import pathlib

    begun = pathlib.Path("/tmp/begun")
    with begun.open("a") as file:
        print(batch.stages.start, file=file)
    while len(begun.read_text().split()) > int(pathlib.Path("/tmp/allowed").read_text() or 0):
        time.sleep(0.1)
    return work(family, batch, *arguments)
"""
GRID = "cd /tmp/work && exec python -m study.grid s.yaml"
CERTIFY = "cd /tmp/work && exec python -m study.certify t.csv --model net.py:Net --trials 2 --minutes 0.05"
NET = """
from torch import nn

class Net(nn.Linear):
    def __init__(self, inputs, classes):
        super().__init__(inputs, classes)
"""
TUNE = "cd /tmp/work && exec python -m study.tune u.csv --estimator frail.py:Frail --space u.yaml --trials 8"
FRAIL = """
import os, pathlib, time
from sklearn.naive_bayes import GaussianNB

class Frail(GaussianNB):
    def fit(self, X, y):
        pathlib.Path("/tmp/begun").write_text("fit")
        while os.path.exists("/tmp/held"):
            time.sleep(0.1)
        return super().fit(X, y)
"""


def begun(node):
    return (node.disk / "begun").read_text().split() if (node.disk / "begun").exists() else []


def ray_up(laptop, head, *workers):
    file, addresses = laptop.disk / "work" / "cluster.yaml", ", ".join(each.address for each in workers)
    config = file.read_text().replace("head_ip: 127.0.0.1", f"head_ip: {head.address}")
    file.write_text(config.replace("worker_ips: []", f"worker_ips: [{addresses}]"))
    laptop.run("cd /tmp/work && python -m ray.scripts.scripts up -y cluster.yaml")


def read_until(text, process):
    printed = ""
    while text not in printed:
        line = process.stdout.readline()
        assert line, printed
        printed += line
    return printed


def send(number, process):
    psutil.Process(process.pid).children()[0].send_signal(number)
    return process.stdout.read()


@pytest.mark.clusters
def test_a_study_runs_on_both_nodes_and_outlives_its_laptop_and_a_node(lab, table, undisturbed, wait_until):
    laptop, head, worker, old = lab
    work = laptop.disk / "work"
    table.to_csv(work / "t.csv", index=False)
    (work / "s.yaml").write_text(STUDY)
    for node in (head, worker):
        (node.disk / "allowed").write_text("1")
    head.serve_ssh()
    old.serve_ssh()
    # This machine's set-up finds that it lacks the cluster's Python.
    (old.disk / "home" / ".bashrc").write_text(
        'python3() { BOUNDLAB_VERSIONS=Python==3.99 env python3 "$@"; }'
    )
    ray_up(laptop, head, worker, old)
    with (work / "study" / "engine" / "worker.py").open("a") as file:
        file.write(SPY)
    (work / "mine.py").write_text(files_of("own-code")["mine.py"])  # which `ray up` has not copied either

    first = laptop.start(GRID)
    wait_until(lambda: len(begun(head)) == 2, first)
    printed = read_until("A worker could not join. Version mismatch: old has no Python 3.99", first)
    worker.serve_ssh()  # so it joins late
    wait_until(lambda: len(begun(worker)) == 2, first)
    printed += send(signal.SIGKILL, first)
    assert f"Sent the study to ada@{head.address}" in printed
    assert f"Running on the Ray cluster at {head.address}:6379" in printed

    worker.power_off()  # in the middle of its second batch
    (head.disk / "allowed").write_text("3")
    assert "another study for runs is running" in laptop.run(f"{GRID} --set epochs=1", status=2)
    wait_until(lambda: len(begun(head)) == 4)
    second = laptop.start(GRID)
    read_until("Picked up the study", second)
    (head.disk / "allowed").write_text("4")
    printed = second.stdout.read()
    assert second.wait() == 0, printed

    assert "Stages computed: 1 prior, 4 posterior, 4 certify" in printed
    assert (begun(head), begun(worker)) == (["0", "1", "1", "1"], ["1", "1"])
    runs = load_runs("s", work / "runs")
    assert sorted(runs[["kl", "certificate"]].to_numpy().tolist()) == undisturbed(work / "s.yaml")
    assert len(list((work / "runs" / "artifacts").rglob("posterior.safetensors"))) == 3
    assert runs["slack"].equals(runs["certificate"] - runs["test_error"])
    export(best_run("s", work / "runs"), work / "bundle", work / "runs", str(work / "t.csv"))
    assert not verify(work / "bundle", str(work / "t.csv")).failed
    assert not list((head.disk / "home" / ".boundlab" / "jobs").iterdir())

    # By address this time. The prior comes from the laptop, and Ctrl-C stops the head too.
    third = laptop.start(f"{GRID} --set epochs=5 --cluster ada@{head.address}:6379")
    wait_until(lambda: len(begun(head)) == 5, third)
    assert begun(head)[-1] == "1"
    assert "Interrupted" in send(signal.SIGINT, third)
    wait_until(lambda: "study.remote.driver" not in head.processes())

    # A search too goes on without the laptop, with the user's own class, and gives what one process gives.
    (work / "net.py").write_text(NET)
    killed = laptop.start(f"{CERTIFY} --out far")
    read_until(f"Sent the search to ada@{head.address}", killed)
    send(signal.SIGKILL, killed)
    printed = laptop.run(f"{CERTIFY} --out far")
    assert "on this process" not in printed
    assert "on this process" in laptop.run(f"{CERTIFY} --out near --cluster none")
    far, near = (json.loads((work / name / "bundle.json").read_text())["sha256"] for name in ("far", "near"))
    assert far["members.safetensors"] == near["members.safetensors"]
    assert load_runs("certify-t", work / "runs")["validation_loss"].count() == 4

    assert "Authentication" in head.run(
        "RAY_AUTH_TOKEN=wrong python -c 'import ray; ray.init(\"auto\")'", status=1
    )
    known = laptop.disk / "home" / ".ssh" / "known_hosts"
    laptop.run("ssh-keygen -q -t ed25519 -N '' -f /tmp/other")
    known.write_text(f"{head.address} {(laptop.disk / 'other.pub').read_text()}")
    assert f"ssh-keygen -R {head.address}" in laptop.run(GRID, status=2)
    known.write_text("")  # a new host's key is accepted

    (stop := old.disk / "home" / ".boundlab" / "bin" / "ray").parent.mkdir(parents=True, exist_ok=True)
    stop.write_text('#!/bin/sh\necho "$@" > /tmp/told')  # the only worker that is left has no Ray
    stop.chmod(0o755)
    printed = laptop.run("cd /tmp/work && python -m ray.scripts.scripts down -y cluster.yaml")
    assert (old.disk / "told").read_text() == "stop\n" and f"may still run on {worker.address}" in printed
    assert "gcs_server" not in head.processes()
    assert "does not answer" in laptop.run(f"{GRID} --cluster cluster.yaml", status=2)


@pytest.mark.clusters
def test_a_search_that_loses_a_node_in_the_middle_of_a_fit_gives_what_one_process_gives(
    lab, table, wait_until
):
    laptop, head, worker, _ = lab
    work, space = laptop.disk / "work", {"var_smoothing": {"low": 0.01, "high": 9.0}}
    table[["a", "b", "label"]].to_csv(work / "u.csv", index=False)
    (work / "u.yaml").write_text(json.dumps(space))
    (work / "frail.py").write_text(FRAIL)
    for node in (head, worker):
        (node.disk / "held").touch()
        node.serve_ssh()
    ray_up(laptop, head, worker)

    search = laptop.start(f"{TUNE} --out tuned")
    wait_until(lambda: begun(head) and begun(worker), search)
    worker.power_off()
    (head.disk / "held").unlink()
    printed = search.stdout.read()
    assert search.wait() == 0 and "on this process" not in printed, printed
    far = json.loads((work / "tuned" / "certificate.json").read_text())
    near = CertifiedSearchCV(GaussianNB(), space, n_trials=8).fit(table[["a", "b"]], table["label"]).summary_
    assert all(far[name] == near[name] for name in ("leaders", "fits", "claims", "warnings"))
