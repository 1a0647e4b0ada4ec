"""The KL divergence between Gaussians with diagonal covariance."""

from torch import Tensor


def gaussian_kl(mean: Tensor, scale: Tensor, prior_mean: Tensor, prior_scale: Tensor) -> Tensor:
    """Return KL(N(mean, scale^2) || N(prior_mean, prior_scale^2)) in float64, summed over the last axis.

    With r = scale / prior_scale and z = (mean - prior_mean) / prior_scale, each coordinate adds
    (z^2 + r^2 - 1) / 2 - ln r.
    """
    prior_scale = prior_scale.double()
    shift = (mean.double() - prior_mean.double()) / prior_scale
    log_ratio = (scale.double() / prior_scale).log()
    # expm1 keeps the digits of a posterior that has hardly moved, which is the usual case.
    spread = ((2 * log_ratio).expm1() / 2 - log_ratio).clamp(min=0)
    return (shift.square() / 2 + spread).sum(-1)
