"""The hold-out bound, PAC-Bayes's rival: it needs a predictor that has not learnt from the rows."""

_MARGIN = 1e-10  # relative; far above the error of SciPy's quantile


def holdout_bound(errors: int, rows: int, delta: float) -> float:
    """Return Clopper and Pearson's upper bound on an error rate, true with probability 1 - delta.

    It is the largest p under which at most `errors` mistakes in `rows` have probability delta. For the best
    of K predictors, pass delta / K.

    >>> round(holdout_bound(errors=5, rows=100, delta=0.035), 4)
    0.1078
    """
    from scipy.special import betainccinv  # late, so that importing the bounds takes no time

    if not (0 <= errors <= rows and rows >= 1 and errors % 1 == rows % 1 == 0):
        raise ValueError(f"need whole numbers with 0 <= errors <= rows and 1 <= rows, not {errors}, {rows}")
    if not 0 < delta < 1:
        raise ValueError(f"delta must be between 0 and 1, not {delta}")
    if errors == rows:
        return 1.0
    return min(1.0, float(betainccinv(errors + 1, rows - errors, delta)) * (1 + _MARGIN))
