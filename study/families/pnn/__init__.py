"""Certified probabilistic neural networks: learn a prior, learn a posterior, certify it."""

import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError, unknown
from study.families import Choices, Family, Stage
from study.families.base import deferred
from study.families.pnn import checks, costs
from study.families.pnn.metrics import LABELS, METRICS, describe, restate
from study.families.pnn.settings import AFTER_PRIOR, CERTIFY_READS, SCATTERINGS, PNNSettings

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
    steps=lambda settings: settings.epochs,
)
CERTIFY = Stage(
    "certify",
    version=1,
    reads=lambda settings: CERTIFY_READS,
    compute=f"{_STAGES}:certify_posteriors",
    cost=costs.certify,
)


class Networks(Family):
    """What certified networks share with their plain baseline."""

    check_data, check_run = staticmethod(checks.check_data), staticmethod(checks.check_run)
    check_code = deferred("study.families.pnn.own_code:check_code")
    warnings = deferred("study.families.pnn.rows:warnings")
    export = deferred("study.families.pnn.export:export")

    def resolve(self, setting: str, text: str, folder: Path) -> str:
        if setting != "features" or text in (known := ("none", *SCATTERINGS)):
            return text
        if "/" not in text and not os.path.isdir(folder / text):  # noqa: PTH112 (long names raise)
            raise InputError(
                f"{unknown('features', text, known)} Or give an encoder's folder, or OWNER/NAME."
            )
        return pkgutil.resolve_name("study.families.pnn.rows:pinned")(
            text, folder
        )  # by name, as it needs torch


class PNN(Networks):
    settings, stages = PNNSettings, (PRIOR, POSTERIOR, CERTIFY)
    metrics, labels, report = METRICS, LABELS, "pnn"
    after_prior = frozenset(AFTER_PRIOR)
    describe, restate = staticmethod(describe), staticmethod(restate)
    rung_name = "prior, epoch {}"

    def rehearsals(self, settings: PNNSettings) -> list[tuple[int, PNNSettings]]:
        """Certify the prior itself, roughly, after a third of its epochs."""
        if not (settings.prior_fraction and (epochs := settings.prior_epochs // 3)):
            return []
        update = {name: PNNSettings.model_fields[name].default for name in AFTER_PRIOR if name != "delta_mc"}
        update |= {"prior_epochs": epochs, "epochs": 0, "draws": 1 + settings.draws // 10, "test_passes": 1}
        return [(epochs, settings.model_copy(update=update))]

    def prior(self, settings: PNNSettings, keys: tuple[str, ...]) -> str:
        return f"{keys[0]}/{settings.prior_scale}"

    def deltas(self, settings: Mapping[str, Any]) -> tuple[float, float] | None:
        return (settings["delta"], settings["delta_mc"]) if "delta_mc" in settings else None

    def has_paid(self, metrics: Mapping[str, float], choices: Choices) -> bool:
        counted = metrics["runs_tried"] >= choices.runs and metrics["priors_tried"] >= choices.priors
        return counted and metrics["confidence"] <= choices.confidence
