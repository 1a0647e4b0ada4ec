"""The methods, and what each one uses. Importing this needs no torch."""

from typing import NamedTuple

NOISE_FLOOR = 1e-6
KERNELS = ("matern32", "matern12", "matern52", "rbf")
LARGE = 20_000
"""Beyond these rows, "auto" keeps to fused kernels, and "neighbour" learns from a sample."""
SAMPLES = 3000, 6000
"""The rows that are then scored: in the short rounds, and in the last."""
MOST_EXACT_ROWS = 20_000  # two n x n matrices are then 6 GiB
MOST_JOINT_ROWS = 5000  # their covariance is then 0.2 GiB
TOLERANCE, MOST_STEPS = 0.01, 100  # of the brackets on a prediction
LARGEST_EXACT_LML = 8000
"""On more training rows than this, commands report no exact LML beside another method's bracket."""

_LARGEST_EXACT = 2500  # up to here an exact step costs no more than a few of the neighbour bound's
UNPROVED = (
    "The bracket is not proved for this kernel, whose rounding errors are measured and not bounded. "
    "It may miss the LML where rows lie close together and many length-scales from their mean."
)
UNPROVED_BOUNDS = (
    "This kernel's rounding errors are measured and not bounded, so the brackets are not proved."
)
NOTHING_LEARNT = "The fit is no better than always answering the mean: it found nothing in the inputs."


class Method(NamedTuple):
    """`idle` names the parameters that it ignores. The counts are typical ones, for estimates of its cost."""

    idle: tuple[str, ...]
    cg_steps: int = 0
    settles_within: int | None = None  # iterations, after its cheap warm-up


_NO_TOLERANCE = ("n_neighbours", "cg_tolerance", "cg_warm_start")
METHODS = {
    "exact": Method(("n_inducing", "max_cg_steps", *_NO_TOLERANCE), settles_within=30),
    "sgpr": Method(_NO_TOLERANCE),
    "osgpr": Method(_NO_TOLERANCE),
    "cglb": Method(("n_neighbours",), 10),
    "cglb-expensive": Method(("n_neighbours",), 10),
    "iterative": Method(_NO_TOLERANCE, 100),
    "neighbour": Method((), 15, 25),
}


def is_sampled(method: str, rows: int) -> bool:
    """Say whether a sample of the rows, each given its neighbours among all, sets the hyperparameters."""
    return method == "neighbour" and rows > LARGE


def method_for(method: str, rows: int) -> str:
    """Return the method, or the one that "auto" stands for on so many rows."""
    return ("exact" if rows <= _LARGEST_EXACT else "neighbour") if method == "auto" else method


def too_wide(count: int, rows: int, tolerance: float) -> str:
    """Return the warning for brackets that were left wider than was asked."""
    return (
        f"{count:,} of {rows:,} rows have a bracket wider than {tolerance:g} of their std, since the steps "
        "ran out or rounding allows no less. It still holds."
    )


def far_outside(count: int, rows: int) -> str:
    """Return the warning for new rows that lie far from all training rows."""
    return f"{count:,} of {rows:,} rows lie far outside the training rows, so their predictions are guesses."
