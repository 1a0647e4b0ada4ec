"""The settings of a PNN run, and which stage reads which. See docs/reference/study-files.md."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, InstanceOf, model_validator

from study.families.settings import Settings, name_or_code

_ROWS = ("seed", "test_fraction", "stratify_test", "train_fraction", "prior_fraction", "prior_validation")
_NETWORK = ("features", "architecture", "width", "depth")
_PRIOR_STACK = ("prior_objective", "dropout", "mixup_alpha", "prior_epochs")
_PRIOR_RUN = ("prior_lr", "prior_momentum", "kl_weight", "pre_prior")
_POSTERIOR_ONLY = ("epochs", "posterior_validation", "objective", "bound_lambda", "directions")
_POSTERIOR_STACK = (*_POSTERIOR_ONLY, "batch_size", "optimizer", "delta", "p_min")
CERTIFY_READS = ("draws", "delta_mc", "test_passes")
AFTER_PRIOR = (*_POSTERIOR_ONLY, "lr", "momentum", *CERTIFY_READS)

SCATTERINGS = ("scattering", "upright-scattering")

VALIDATION_SHARE = 0.05
"""Of the prior's rows, with `prior_validation`."""


class NetworkSettings(Settings):
    """The rows, the network, and how it first learns from them. The plain baseline has no other settings."""

    test_fraction: float = Field(0.2, ge=0, lt=1)
    stratify_test: bool = False
    train_fraction: float = Field(1.0, gt=0, le=1)

    features: InstanceOf[str] = "none"
    architecture: Annotated[str, name_or_code("fcn", "cnn4", "linear")] = "fcn"
    width: int = Field(100, ge=1, le=10_000)
    depth: int = Field(2, ge=1, le=20)
    batch_size: int = Field(250, ge=1)
    optimizer: Literal["sgd", "adam"] = "sgd"

    dropout: float = Field(0.1, ge=0, lt=1)
    prior_lr: float = Field(0.005, gt=0)
    prior_momentum: float = Field(0.95, ge=0, lt=1)
    prior_epochs: int = Field(100, ge=1)

    @classmethod
    def lacking(cls, values: Mapping[str, Any]) -> tuple[str, ...]:
        own = {"fcn": ("width", "depth", "dropout"), "cnn4": ("dropout",), "linear": ("directions",)}
        has = own.get(values.get("architecture", "fcn"), ())
        lacks = [name for name in (*own["fcn"], "directions") if name in cls.model_fields.keys() - has]
        return (*lacks, "p_min") if "directions" in has and values.get("directions") else (*lacks,)

    def as_pnn(self) -> "PNNSettings":
        """Return the PNN whose prior is this network. It takes every row, so it could not be certified."""
        whole = {"prior_fraction": 1.0, "prior_validation": True}
        return PNNSettings().model_copy(update=whole | dict(self))


class PNNSettings(NetworkSettings):
    """One point of a grid."""

    prior_fraction: float = Field(0.5, ge=0, lt=1)
    prior_objective: Literal["erm", "dropout", "mixup", "bbb", "quad"] = "dropout"
    prior_scale: float = Field(0.03, ge=1e-6, le=5)
    mixup_alpha: float = Field(1.0, gt=0)
    kl_weight: float = Field(1e-4, ge=0)
    pre_prior: Literal["zero", "random"] = "zero"
    prior_validation: bool = False

    objective: Annotated[str, name_or_code("quad", "classic", "lambda", "kl", "bbb")] = "quad"
    bound_lambda: float = Field(1.0, gt=0, lt=2)
    directions: int = Field(0, ge=0, le=10_000)
    lr: float = Field(0.001, gt=0)
    momentum: float = Field(0.95, ge=0, lt=1)
    epochs: int = Field(100, ge=0)
    posterior_validation: bool = False
    p_min: float = Field(1e-5, gt=0, lt=1)

    delta: float = Field(0.025, gt=0, lt=1)
    delta_mc: float = Field(0.01, gt=0, lt=1)
    draws: int = Field(150_000, ge=1)
    test_passes: int = Field(10, ge=1)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.directions and self.architecture == "linear" and self.learns_scales:
            raise ValueError("directions needs a prior with one scale, so take another prior_objective")
        if self.delta + self.delta_mc >= 1:
            raise ValueError("delta + delta_mc must be below 1, since the confidence is what they leave")
        return self

    @property
    def learns_scales(self) -> bool:
        """Whether the prior's scales are learnt too, starting from `prior_scale`."""
        return self.prior_objective in ("bbb", "quad") and self.prior_fraction > 0

    def as_pnn(self) -> Self:
        return self

    @classmethod
    def idle(cls, values: Mapping[str, Any]) -> tuple[str, ...]:
        run = cls.model_construct(**values)
        unless = {
            ("bound_lambda",): run.objective == "lambda",
            (*_PRIOR_STACK, *_PRIOR_RUN, "prior_validation"): run.prior_fraction,
            ("mixup_alpha",): run.prior_objective == "mixup",
            ("dropout",): run.prior_objective == "dropout",
            ("kl_weight", "pre_prior"): run.learns_scales,
        }
        return (*cls.lacking(values), *(name for names, used in unless.items() if not used for name in names))

    def canonical(self) -> Self:
        none = {"dropout": 0.0} if "dropout" in self.idle(vars(self)) else {}
        return super().canonical().model_copy(update=none)

    def prior_reads(self) -> tuple[str, ...]:
        """Name the settings that shape the prior. Runs that differ only in the others share one fit."""
        return self._prior_stack() + _PRIOR_RUN + (("prior_scale",) if self.learns_scales else ())

    def posterior_reads(self) -> tuple[str, ...]:
        """Name the settings that shape the posterior, given the prior's fit."""
        return (*_POSTERIOR_STACK, "prior_scale", "lr", "momentum")

    def prior_shape(self) -> Hashable:
        """Return what the priors of one stack must share."""
        return tuple(getattr(self, name) for name in self._prior_stack())

    def posterior_shape(self) -> Hashable:
        """Return what the posteriors of one stack must share."""
        return tuple(getattr(self, name) for name in _ROWS + _NETWORK + _POSTERIOR_STACK)

    def _prior_stack(self) -> tuple[str, ...]:
        quadratic = ("delta", "p_min") if self.prior_objective == "quad" else ()
        learnt = ("optimizer",) if self.prior_fraction else ()
        return (*_ROWS, *_NETWORK, *_PRIOR_STACK, "batch_size", *quadratic, *learnt)
