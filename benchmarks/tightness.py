"""The suites that time nothing: how far a bound lies above the mean, and how soon an alarm comes."""

import bisect
import itertools
from collections.abc import Callable, Iterator
from statistics import geometric_mean, median

import numpy as np
import pandas as pd
from scipy import optimize, stats

from benchmarks.figures import line, number, verdict
from benchmarks.setup import Setup
from boundlab.bounds import rate_bound
from boundlab.bounds.rates import Floats, rate_is_at_most
from boundlab.bounds.watch import Bets

_DELTA = 0.035
_KINDS: dict[str, tuple[float, Callable[[np.random.Generator, int], Floats]]] = {
    "groups' errors, Beta(2, 10)": (1 / 6, lambda random, n: random.beta(2, 10, n)),
    "paired, 6% worse and 9% better": (
        0.485,
        lambda random, n: random.choice([1, 0, 0.5], n, p=[0.06, 0.09, 0.85]),
    ),
    "scores on five levels": (0.5, lambda random, n: random.integers(0, 5, n) / 4),
}
"""Each kind's true mean, and how to draw it."""
_RIVALS = "Hoeffding-Bentkus, betting, t"


def tightness(setup: Setup) -> Iterator[str]:
    """Give every bound the same values in [0, 1]. The pairs of models come from mmlu_pro.parquet."""
    random, gains, failures = np.random.default_rng(0), [], []
    for (name, (truth, draw)), n in itertools.product(
        _KINDS.items(), (50,) if setup.quick else (50, 300, 3000)
    ):
        samples = [draw(random, n) for _ in range(2 if setup.quick else 1000)]
        excesses = np.mean([_excesses(values) for values in samples[:100]], axis=0)
        gains.append(excesses[0] / min(excesses[1:3]))
        yield _row(f"{name}, n = {n:,}", excesses)
        failures.append(
            np.mean([(rate_is_at_most(v, None, truth, _DELTA), _bets_refute(v, truth)) for v in samples], 0)
        )
        yield _failing("the same, below the true mean", failures[-1])
    yield _failing("all, below the true mean", np.mean(failures, axis=0))
    gain = geometric_mean(gains)
    yield line("geometric mean", "MAPIE's best", "", "", number(gain), "", verdict("under 1", gain < 1))
    if setup.data and (path := setup.data / "mmlu_pro.parquet").is_file():
        right = pd.read_parquet(path).pivot(index="question_id", columns="model", values="correct")
        right = right.sample(frac=1, random_state=0)  # a bet needs a random order, and these are by subject
        for first, second in itertools.permutations(right.columns, 2):
            excesses = _excesses((1 + right[first] - right[second]).to_numpy(float) / 2)
            of_t = excesses[0] / excesses[3]
            yield _row(f"{first} less {second}", excesses, verdict("1.05 of t", of_t <= 1.05))


def _row(work: str, excesses: Floats, target: str = "") -> str:
    ours, *theirs = excesses
    ratios = ", ".join(f"{ours / each:.3f}" for each in theirs)
    return line(work, _RIVALS, number(ours), ", ".join(map(number, theirs)), ratios, "", target)


def _failing(work: str, shares: Floats) -> str:
    return line(work, "betting", *(f"{share:.1%}" for share in shares), "", "", "")


def _bets_refute(values: Floats, level: float) -> bool:
    """MAPIE returns the first of some levels that its bets refute, or else 1."""
    from mapie.risk_control.methods import get_r_hat_plus

    return bool(get_r_hat_plus(values[:, None], np.array([level]), "rcps", "wsr", _DELTA, 0.25)[1][0] < 1)


def _excesses(values: Floats) -> Floats:
    """Return how far each bound lies above the mean: ours, and then the rivals'."""
    from mapie.risk_control.methods import compute_hoeffding_bentkus_p_value

    n, mean = len(values), values.mean()

    def surprise(level: float) -> float:
        return compute_hoeffding_bentkus_p_value(np.array([mean]), n, level).item() - _DELTA

    betting = bisect.bisect_left(range(10**6), True, key=lambda k: _bets_refute(values, k / 1e6)) / 1e6
    t = mean + stats.t.isf(_DELTA, n - 1) * stats.sem(values)
    bentkus = optimize.brentq(surprise, mean, 1 - 1e-9)
    return np.array([rate_bound(values, None, _DELTA), bentkus, betting, t]) - mean


def monitor(setup: Setup) -> Iterator[str]:
    """Watch one claim, that the error is at most 10%, and look after every row."""
    random, histories = np.random.default_rng(0), 20 if setup.quick else 1000

    def watch(bets: Bets, wrong: Floats) -> Bets:
        return bets.after(wrong, np.ones(len(wrong)), 0.1)

    def rows(count: int, rate: float) -> Floats:
        return (random.random(count) < rate).astype(float)

    def delay(good: int) -> int:
        while (bets := watch(Bets(), rows(good, 0.08))).alarm_share(_DELTA) >= 1:
            continue  # an alarm before the rise has not caught it
        bad = rows(2000, 0.2)
        return bisect.bisect_left(range(len(bad)), 1, key=lambda n: watch(bets, bad[:n]).alarm_share(_DELTA))

    for good, most in ((0, 100), (10_000, 350)):
        found = median(delay(good) for _ in range(histories))
        work = f"median rows to an alarm, once 20% follows {good:,} rows at 8%"
        yield line(work, "", f"{found:g}", "", "", "", verdict(f"at most {most}", found <= most))
    share = np.mean([watch(Bets(), rows(20_000, 0.1)).alarm_share(_DELTA) >= 1 for _ in range(histories)])
    work = "false alarms in 20,000 rows at 10%"
    yield line(work, "", f"{share:.1%}", "", "", "", verdict(f"at most {_DELTA:.1%}", share <= _DELTA))
