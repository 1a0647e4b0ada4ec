"""A study's certificate as a claim."""

from boundlab.bounds.promise import BY_CLASS, confidence_text
from boundlab.models.claims.claim import Claim
from boundlab.models.claims.kinds import Error


class StochasticError(Error):
    """A study has many targets and runs, so its sentence names the predictor and no column."""

    wording = "this stochastic classifier errs on {bound} of {rows} from the same distribution"


def promise(certificate: float, confidence: float, *, stratified: bool = False) -> str:
    """Return the sentence that a run's certificate stands for."""
    claim = Claim(StochasticError(), upper=certificate)
    return f"With probability at least {confidence_text(confidence)}, {claim.clause}{BY_CLASS * stratified}."
