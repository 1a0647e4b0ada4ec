"""The results of a PNN run, and the plain names of its settings and curves."""

from study.families import Metric

TEST_ERROR = Metric("test_error", role="tests", headline=True, places=4, rate=True)
METRICS = (
    Metric("certificate", role="ranks", headline=True, bound="upper", rate=True),
    Metric("certificate_single", "Single-run certificate", "compares", bound="upper", rate=True),
    TEST_ERROR,
    Metric("holdout_bound", "Hold-out bound", "compares", headline=True, bound="upper", rate=True),
    Metric("majority_error", "Majority-class error", headline=True, places=4, rate=True),
    Metric("majority_bound", bound="upper", rate=True),
    Metric("confidence", higher=True, bound="lower", rate=True),
    Metric("kl", "KL (nats)", "compares"),
    Metric("empirical_error", "Sampled error", places=4, rate=True),
    Metric("posterior_mean_error", places=4, rate=True),
    Metric("prior_error", places=4, rate=True),
    Metric("prior_mean_error", "Test error of the prior's mean", places=4, rate=True),
    Metric("n_cert", "Certification rows"),
    Metric("n_train", "Training rows"),
    Metric("n_test", "Test rows"),
)
LABELS = {
    "dataset": "Data set",
    "kl_weight": "KL weight",
    "lr": "Learning rate",
    "prior_lr": "Prior learning rate",
    "delta_mc": "Monte Carlo delta",
    "p_min": "Probability floor",
    "pre_prior": "Pre-prior",
    "prior/objective": "Prior's objective",
    "prior/kl": "Prior's KL (nats)",
    "prior/validation": "Prior's validation loss",
    "posterior/objective": "Posterior's objective",
    "posterior/kl": "Posterior's KL (nats)",
    "posterior/validation": "Posterior's validation score",
}
