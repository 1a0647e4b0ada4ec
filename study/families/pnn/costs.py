"""Estimates of time and disk, for --dry-run, the progress bar and the size of a stack."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from boundlab.models.tabular.splits import Cut
from study.families import Cost
from study.families.pnn.settings import SCATTERINGS, VALIDATION_SHARE, PNNSettings
from study.families.settings import Pinned

if TYPE_CHECKING:
    from study.data.dataset import Description


class Rates(NamedTuple):
    """Seconds on one core. `update` is for each parameter, and `step` is a run's share of Python's time."""

    multiply_add: float
    activation: float
    update: float
    step: float


_POINT = Rates(2.7e-11, 3e-9, 1e-9, 1.5e-4)
_GAUSSIAN = _POINT._replace(update=9e-9)
_COMPILED = Rates(2e-11, 1e-9, 3.8e-9, 3e-5)
_COMPILED_POINT = _COMPILED._replace(update=2.5e-9)
_DRAW = 9e-9
_SCATTERING = 4e-7  # for each pixel
_ENCODER = 5e-3  # for each row, of which most are in the cache
_CALL = 2e-3  # of the sampler

_STACKED_PARAMETERS = 2_200_000  # on a CPU, a larger stack saves next to nothing
_MOST_STACKED = 36
_MOST_ON_A_GPU = 216  # its worker cuts them into stacks that fit the free memory


def cut_of(data: Description, settings: PNNSettings) -> Cut:
    """Return how a run splits its rows."""
    return Cut(
        seed=settings.seed,
        prior_fraction=settings.prior_fraction,
        test_fraction=settings.test_fraction,
        test_rows=data.test_rows,
        stratify_test=settings.stratify_test,
        train_fraction=settings.train_fraction,
        validation=VALIDATION_SHARE * settings.prior_validation,
        scaler=settings.features == "none" or not data.is_of_images,
    )


@dataclass(frozen=True)
class Sizes:
    """The counts that decide a run's cost. Those of the network are for one row."""

    prior: int
    validation: int
    certification: int
    test: int
    parameters: int
    products: int
    first_products: int
    activations: int
    draws: int
    encoding: float  # seconds

    @classmethod
    def of(cls, data: Description, settings: PNNSettings) -> Sizes:
        """Count them without the data."""
        test, cut = data.test_rows or round(settings.test_fraction * data.rows), cut_of(data, settings)
        prior, held, certification = cut.sizes(data.rows - test)
        inputs, encoding = data.columns, 0.0
        if isinstance(settings.features, Pinned):
            inputs, encoding = settings.features.content.width, _ENCODER
        elif settings.features in SCATTERINGS:
            channels, height, width = data.image_shape or (3, 32, 32)
            inputs = 81 * channels * min(64, math.ceil(height * width / 16))
            encoding = channels * height * width * _SCATTERING
        # Each layer as (fan-in, units, positions at which it is applied).
        if settings.architecture == "cnn4" and data.image_shape:
            channels, height, width = data.image_shape
            first, second = (height - 2) * (width - 2), (height - 4) * (width - 4)
            layers = [(9 * channels, 32, first), (288, 64, second), (16 * second, 128, 1)]
        else:
            widths = [settings.width] * settings.depth * (settings.architecture != "linear")
            layers = [(fan_in, units, 1) for fan_in, units in pairwise([inputs, *widths])]
        layers.append((layers[-1][1] if layers else inputs, data.classes, 1))
        return cls(
            prior,
            held,
            certification,
            test,
            parameters=sum((fan_in + 1) * units for fan_in, units, _ in layers),
            products=sum(map(math.prod, layers)),
            first_products=math.prod(layers[0]),
            activations=sum(units * positions for _, units, positions in layers),
            draws=sum(units if positions == 1 else fan_in * units for fan_in, units, positions in layers),
            encoding=encoding,
        )

    def training(self, rows: int, epochs: int, batch_size: int, rates: Rates) -> Cost:
        """Return the cost of training."""
        products = 3 * self.products - self.first_products
        row = products * rates.multiply_add + self.activations * rates.activation
        epoch = rows * row + math.ceil(rows / batch_size) * (self.parameters * rates.update + rates.step)
        batch = max(1, min(_MOST_STACKED, _STACKED_PARAMETERS // self.parameters))
        return Cost(epochs * epoch, 8 * self.parameters + 80 * epochs, batch, min(_MOST_ON_A_GPU, 18 * batch))

    def sampling(self, rows: int, passes: int) -> float:
        """Return the seconds for passes of the stochastic classifier."""
        later = 2 * (self.products - self.first_products) * _POINT.multiply_add + self.draws * _DRAW
        return _CALL + rows * (2 * self.first_products * _POINT.multiply_add + passes * later)


def prior(data: Description, settings: PNNSettings) -> Cost:
    """Estimate one fit of a prior."""
    sizes = Sizes.of(data, settings)
    epochs = settings.prior_epochs if settings.prior_fraction else 0
    rates = _rates(settings, scales=settings.learns_scales)
    cost = sizes.training(sizes.prior, epochs, settings.batch_size, rates)
    validation = epochs * sizes.sampling(sizes.validation, 1) if settings.prior_validation else 0
    return replace(cost, seconds=cost.seconds + validation + sizes.prior * sizes.encoding + _CALL)


def posterior(data: Description, settings: PNNSettings) -> Cost:
    """Estimate one fit of a posterior."""
    sizes = Sizes.of(data, settings)
    rows = sizes.prior + sizes.validation + sizes.certification
    cost = sizes.training(rows, settings.epochs, settings.batch_size, _rates(settings, scales=True))
    validation = settings.posterior_validation * settings.epochs / 3 * sizes.sampling(sizes.certification, 1)
    if directions := min(settings.directions, inputs := sizes.parameters // data.classes):
        products = directions * (2 * inputs + 6 * directions + 6 * settings.epochs * data.classes)
        cost = Cost(rows * products * _POINT.multiply_add, 4 * directions * inputs, _MOST_STACKED)
    return replace(cost, seconds=cost.seconds + validation + rows * sizes.encoding)


def certify(data: Description, settings: PNNSettings) -> Cost:
    """Estimate one certificate, with the test errors."""
    sizes = Sizes.of(data, settings)
    passes = math.ceil(settings.draws / sizes.certification)
    tests = 2 * sizes.sampling(sizes.test, settings.test_passes)
    row = sizes.encoding + settings.directions * sizes.parameters / data.classes * _POINT.multiply_add
    seconds = sizes.sampling(sizes.certification, passes) + tests + (sizes.certification + sizes.test) * row
    return Cost(seconds, 1000, _MOST_STACKED, _MOST_ON_A_GPU)


def _rates(settings: PNNSettings, *, scales: bool) -> Rates:
    if settings.architecture in ("fcn", "linear") and settings.optimizer == "sgd":
        return _COMPILED if scales else _COMPILED_POINT
    return _GAUSSIAN if scales else _POINT
