"""Faults inside the real driver and workers. Python loads this wherever its folder is on the path.

A fault strikes while a file of its name is in the folder $SABOTAGE, and most remove that file as they do.
"""

import os
import pkgutil
import signal
import sqlite3.dbapi2
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["SABOTAGE"])
SQL = ("UPDATE alembic_version", "INSERT INTO metrics")  # the driver is killed in these statements


def once(fault):
    try:
        (FOLDER / fault).unlink()
    except FileNotFoundError:
        return False
    return True


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def is_broken():
    return (FOLDER / f"gpu {os.environ.get('CUDA_VISIBLE_DEVICES')} is broken").exists()


def with_logical_gpus(devices):
    def probe(has_gpu):
        if not has_gpu or is_broken():
            return devices.Device("cpu", "ECC error" if has_gpu else None)
        return devices.Device("cuda", None, "cuda (Logical)")

    devices.probe = probe


def sabotaged(learn):
    def learn_posteriors(dataset, jobs, device):
        rates = [job.settings.lr for job in jobs]
        if os.environ.get("CUDA_VISIBLE_DEVICES") and once("break gpu"):
            (FOLDER / f"gpu {os.environ['CUDA_VISIBLE_DEVICES']} is broken").touch()
        if is_broken():
            raise RuntimeError("CUDA error")
        if once("kill worker"):
            die()
        if once("stop worker"):
            os.kill(os.getpid(), signal.SIGSTOP)
        if (FOLDER / "little memory").exists() and len(jobs) > 2:
            bytearray(2**60)
        if (FOLDER / "raise").exists() and 0.002 in rates:
            raise RuntimeError("one bad run")
        while (FOLDER / "hold").exists() and 0.002 in rates:
            (FOLDER / "holding").touch()
            time.sleep(0.1)
        return learn(dataset, jobs, device)

    return learn_posteriors


def resolve_name(name, resolve=pkgutil.resolve_name):
    if name.endswith(":work"):  # a logical GPU computes on the CPU
        return lambda *arguments: resolve(name)(*arguments[:-1], "cpu")
    return sabotaged(resolve(name)) if name.endswith(":learn_posteriors") else resolve(name)


def audit(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".safetensors"):
        with (FOLDER / "stored").open("a") as file:
            if once("kill in stage write"):
                os.truncate(arguments[0], 100)
                die()
            print(Path(arguments[1]).stem, file=file)


def connect(*arguments, real=sqlite3.dbapi2.connect, **options):
    connection = real(*arguments, **options)
    connection.set_trace_callback(
        lambda statement: [die() for words in SQL if words in statement and once(words)]
    )
    return connection


pkgutil.resolve_name = resolve_name
if "study.grid" in sys.orig_argv:
    sys.addaudithook(audit)
    sqlite3.dbapi2.connect = connect
    if "RAY_OVERRIDE_RESOURCES" in os.environ:
        computation = pkgutil.resolve_name("study.engine.scheduler:_Computation")
        computation._is_large = lambda self, run: run.settings.prior_scale == 0.1
elif "RAY_OVERRIDE_RESOURCES" in os.environ and any("default_worker" in word for word in sys.orig_argv):
    with_logical_gpus(pkgutil.resolve_name("study.cluster.devices"))
