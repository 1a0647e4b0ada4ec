"""A run's bracket in words."""

from collections.abc import Mapping

from boundlab.bounds.promise import lower_text, upper_text
from study.families.gp.settings import GPSettings


def describe(settings: GPSettings, metrics: Mapping[str, float]) -> str:
    """Give the bracket, what else is known of the marginal likelihood, and the test scores."""
    lines = [
        f"The log marginal likelihood of its {metrics['n_train']:,.0f} training rows lies between "
        f"{lower_text(metrics['lml_lower'], 1)} and {upper_text(metrics['lml_upper'], 1)} nats."
        + (f" Its exact value is {metrics['lml_exact']:.1f}." if "lml_exact" in metrics else "")
    ]
    if "lml_estimate" in metrics:
        lines.append(f"The iterative estimate, which is no bound, is {metrics['lml_estimate']:.1f}.")
    if "rmse" in metrics:
        lines.append(
            f"On the standardised target: test RMSE {metrics['rmse']:.3g}, NLPD {metrics['nlpd']:.3f}."
        )
    if not metrics["converged"]:
        lines.append(
            f"The optimiser ended at its best point without converging (max_iter={settings.max_iter})."
        )
    return "\n".join(lines)
