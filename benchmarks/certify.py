"""What docs/results/certify.md reports of `boundlab certify`.

python -m benchmarks.certify tightness spambase har --seeds 0 1 2
python -m benchmarks.certify noise
python -m benchmarks.certify scale
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

SHOWN = [
    "certificate",
    "holdout_bound",
    "test_error",
    "majority_error",
    "prior_fraction",
    "trials",
    "seconds",
]


def tightness(arguments):
    """Run the command as a user would, and print each seed's figures and the median certificate."""
    for name in arguments.data:
        certificates = []
        for seed in arguments.seeds:
            with tempfile.TemporaryDirectory() as folder:
                options = ["--independent", "--test-fraction=0.2", f"--minutes={arguments.minutes}", "--json"]
                # Each seed repeats the experiment, so none pays for another through a shared ledger.
                own = [f"--seed={seed}", f"--out={folder}/bundle", f"--runs={folder}/runs"]
                command = [sys.executable, "-m", "study.certify", name, *options, *own]
                summary = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
            certificates.append(summary["certificate"])
            kinds = [member["kind"] for member in summary["members"]]
            print(name, seed, *(f"{key}={summary[key]:.5g}" for key in SHOWN), *kinds, flush=True)
        print(f"{name}: median certificate {statistics.median(certificates):.5f}", flush=True)


def noise(arguments):
    """Certify coin flips, on which every classifier's risk is 1/2, with the command's own search."""
    from boundlab.models.claims.options import ClaimOptions
    from boundlab.models.ensemble.fixed import procedure_for
    from boundlab.models.ensemble.procedure import Options
    from boundlab.models.threads import threads_for
    from study.engine.searching import run_search

    below = 0
    for seed in range(20):
        source = np.random.default_rng(seed)
        table = pd.DataFrame(source.normal(size=(arguments.rows, 10))).add_prefix("x")
        procedure = procedure_for(
            table,
            source.integers(2, size=len(table)),
            [0, 1],
            Options(seed=seed),
            ClaimOptions(independent=True),
        )
        with threads_for(0):
            prior = run_search(partial(procedure.learn_prior, trials=arguments.trials))
            certificate = float(procedure.certify(prior).evidence)
        below += certificate < 0.5
        luckiest = min(trial.error for trial in prior.trials)
        print(
            f"seed {seed}: {certificate:.4f} after {len(prior.trials)} trials, the best at {luckiest:.3f}",
            flush=True,
        )
    print(f"{below} of 20 certificates are below the true risk.")


def scale(arguments):
    """Time members of fixed epochs or trees, and the whole procedure, at some rows and ten times as many."""
    measured = []
    for rows, repeats in ((arguments.rows, 20), (10 * arguments.rows, 2)):  # so that both take about as long
        with ProcessPoolExecutor(1) as pool:  # a fresh process, for its peak memory
            measured.append(pool.submit(_measure, rows, repeats).result())
    print(pd.DataFrame(measured, ["n", "10 n"]).T.assign(ratio=lambda t: t["10 n"] / t["n"]).round(2))


def _measure(rows, repeats):
    import torch

    from boundlab import CertifiedClassifier
    from boundlab.models.ensemble.learners import Problem
    from boundlab.models.ensemble.members import LEARNERS, Recipe, learn_member
    from boundlab.models.pnn.objectives import Rows
    from boundlab.models.threads import threads_for

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    def fit(kind, schema, count):
        recipe = Recipe(kind, LEARNERS[kind].starts(schema)[0])
        learn_member(
            recipe, schema, Rows(torch.from_numpy(x[:count]), torch.from_numpy(y[:count])), 0.1, 0, "cpu"
        )

    source, schema = np.random.default_rng(0), Problem(16, 2, (1, 4, 4))
    x = source.standard_normal((rows, 16), np.float32)
    y = (x[:, 0] * x[:, 1] + 0.3 * source.normal(size=rows) > 0).astype(np.int64)
    kinds, figures = [kind for kind in LEARNERS if kind != "own"], {}
    with threads_for(0):
        for kind in kinds:  # imports are not what is measured
            fit(kind, schema, 100)
        idle = peak()
        for kind in kinds:
            started = time.process_time()
            for _ in range(repeats):
                fit(kind, schema, rows)
            figures[f"{kind}, CPU seconds"] = (time.process_time() - started) / repeats
        started = time.process_time()
        CertifiedClassifier(trials=1, independent=True).fit(x, y)
    return figures | {
        "one trial to the certificate, CPU seconds": time.process_time() - started,
        "peak MiB above idle": peak() - idle,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["tightness", "noise", "scale"])
    parser.add_argument("data", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--trials", type=int)
    chosen = parser.parse_args()
    globals()[chosen.measure](chosen)
