"""The results of a GP run, and the plain names of its settings and curves."""

from study.families import Metric

LOWER = Metric("lml_lower", "LML lower bound", higher=True, bound="lower")
UPPER = Metric("lml_upper", "LML upper bound", bound="upper")
METRICS = (
    Metric(
        "lower_per_row",
        "LML lower bound per row",
        "ranks",
        True,
        True,
        "lower",
        ratio=("lml_lower", "n_train"),
    ),
    Metric(
        "upper_per_row",
        "LML upper bound per row",
        headline=True,
        bound="upper",
        ratio=("lml_upper", "n_train"),
    ),
    Metric("exact_per_row", "Exact LML per row", places=4, ratio=("lml_exact", "n_train")),
    Metric("rmse", "Test RMSE", "tests", headline=True, places=4),
    Metric("nlpd", "Test NLPD", "tests", headline=True, places=4),
    Metric("variance_error", "Variance error", "compares", rate=True, places=4),
    LOWER,
    UPPER,
    Metric("lml_exact", "Exact LML", places=4),
    Metric("lml_estimate", "LML estimate (no bound)"),
    Metric("bound", higher=True, bound="lower"),
    Metric("noise", "Learnt noise variance"),
    Metric("cg_steps", "CG steps"),
)
LABELS = {
    "n_inducing": "Inducing points M",
    "n_neighbours": "Neighbours",
    "max_iter": "Most iterations",
    "tol": "Tolerance",
    "cg_tolerance": "CG tolerance",
    "cg_warm_start": "CG warm start",
    "max_cg_steps": "Most CG steps",
    "fit/bound": "Lower bound in training",
    "fit/estimate": "LML estimate (no bound)",
    "fit/warm-up": "Warm-up objective",
}
