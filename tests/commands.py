"""Commands in processes of their own, forked from one that has imported the heavy libraries.

Importing those takes longer than most commands do. None of our own modules, nor Ray, is imported beforehand.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])


def _become(module, arguments, cwd, environment, folder):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, name in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.path[:0], sys.argv[1:] = [str(cwd), *environment["PYTHONPATH"].split(os.pathsep)], arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _forked(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        process = _FORKS.Process(target=_become, args=(*arguments, folder))
        process.start()
        process.join(900)
        process.kill()
        printed = (Path(folder, name).read_text() for name in ("stdout", "stderr"))
        return subprocess.CompletedProcess(arguments[:2], process.exitcode, *printed)


@pytest.fixture(scope="session")
def command():
    """Run `python -m MODULE ...`, and check its exit status. With `fresh`, Python starts from nothing."""

    def run(module, *arguments, status=0, cwd=None, env=None, fresh=False):
        words, cwd, env = list(map(str, arguments)), cwd or ROOT, os.environ | (env or {})
        if fresh:
            line = [sys.executable, "-m", module, *words]
            done = subprocess.run(line, capture_output=True, text=True, cwd=cwd, env=env, timeout=900)
        else:
            done = _forked(module, words, cwd, env)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
