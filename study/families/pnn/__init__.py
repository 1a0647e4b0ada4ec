"""Certified probabilistic neural networks: learn a prior, learn a posterior, certify it."""

from study.families import Family, Stage
from study.families.pnn import checks, costs, verdict
from study.families.pnn.settings import PNNSettings

_STAGES = "study.families.pnn.stages"

PRIOR = Stage(
    "prior",
    version=1,
    reads=PNNSettings.prior_reads,
    compute=f"{_STAGES}:learn_priors",
    cost=costs.prior,
    shape=PNNSettings.prior_shape,
    shared=True,
)
POSTERIOR = Stage(
    "posterior",
    version=1,
    reads=PNNSettings.posterior_reads,
    compute=f"{_STAGES}:learn_posteriors",
    cost=costs.posterior,
    shape=PNNSettings.posterior_shape,
)
CERTIFY = Stage(
    "certify",
    version=1,
    reads=lambda settings: ("draws", "delta_mc", "test_passes"),
    compute=f"{_STAGES}:certify_posteriors",
    cost=costs.certify,
)

FAMILY = Family(
    settings=PNNSettings,
    stages=(PRIOR, POSTERIOR, CERTIFY),
    check_data=checks.check_data,
    check_run=checks.check_run,
    rank=lambda metrics: metrics["certificate"],
    describe=verdict.describe,
    prior=lambda settings, keys: f"{keys[0]}/{settings.prior_scale}",
    restate=verdict.restate,
    warnings=checks.warnings,
    after_prior=frozenset(
        {"lr", "momentum", "epochs", "posterior_validation", "delta_mc", "draws", "test_passes"}
    ),
)
