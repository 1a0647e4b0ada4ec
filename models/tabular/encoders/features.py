"""Rows that are images, through fixed features. Nothing is learnt, so no row need be set aside for it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from boundlab.models.tabular.columns import numbers
from boundlab.models.tabular.encoders.base import Input
from boundlab.models.tabular.encoders.pretrained import Features, Pretrained
from boundlab.models.tabular.pictures import Picture

_SIDE = 32  # pixels, to which a file's image is scaled for the scattering transform


class Scattering(BaseModel):
    """The scattering transform. The upright one first centres an image, and removes its slant."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    name: Literal["scattering", "upright-scattering"]

    def features(self, items: Sequence[Any]) -> NDArray[np.float32]:
        """Return a row for each Picture, or for each of some PIL images of one size."""
        from boundlab.models.tabular.scattering import scattering  # late, since it needs torch

        images = (
            each.image().resize((_SIDE, _SIDE)) if isinstance(each, Picture) else each for each in items
        )
        pixels = np.stack([np.atleast_3d(np.asarray(image)) for image in images]).transpose(0, 3, 1, 2)
        return scattering(pixels / np.float32(255), upright=self.name != "scattering")


class FixedFeatures(Pretrained):
    """The features of a `scattering` or a `checkpoint`, scaled so that each row's mean square is 1.

    With a `shape`, the columns are grey or RGB pixels. Each image is then stretched from its darkest pixel to
    its brightest, and a missing pixel is the darkest. Without one, the one column holds image files.
    """

    kind, joint = "features", True

    shape: list[PositiveInt] = Field(default_factory=list)
    scattering: Scattering | None = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        is_image = not self.shape or (len(self.shape) == 3 and self.shape[0] in (1, 3))
        if not is_image or math.prod(self.shape) != len(self.columns):
            raise ValueError("its columns are no grey or RGB image of its shape")
        if bool(self.scattering) == bool(self.checkpoint):
            raise ValueError("it needs either a scattering transform or an encoder")
        return self

    @property
    def cells(self) -> str:
        """Pixels are read as numbers."""
        return "number" if self.shape else "image"

    @property
    def source(self) -> Features | None:
        """Whichever of the two it has."""
        return self.checkpoint or self.scattering

    @cached_property
    def width(self) -> int:
        """A scattering's depends on the images' shape."""
        if not self.scattering:
            return super().width
        channels, height, width = self.shape or (3, _SIDE, _SIDE)
        blank = Image.new("L" if channels == 1 else "RGB", (width, height))
        return self.scattering.features([blank]).shape[1]

    def items(self, table: pd.DataFrame) -> pd.Series:
        """Return the images."""
        if not self.shape:
            return super().items(table)
        values = numbers(table[self.columns])
        values = np.where(np.isfinite(values), values / 2, np.nan)  # halved, so that no difference overflows
        values = np.nan_to_num(values - np.fmin.reduce(values, 1, keepdims=True), copy=False)
        values /= np.maximum(values.max(1, keepdims=True), np.finfo(float).tiny)
        pixels = np.rint(255 * values).astype(np.uint8).reshape(-1, *self.shape).transpose(0, 2, 3, 1)
        return pd.Series(
            [*map(Image.fromarray, pixels[..., 0] if self.shape[0] == 1 else pixels)], dtype=object
        )

    def encode(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Return each row's features, which are zeros for a missing file."""
        found = self.features(table)
        sizes = np.sqrt(np.einsum("ij,ij->i", found, found) / found.shape[1])
        return np.divide(found, (sizes + (sizes == 0))[:, None], out=found)

    @cached_property
    def inputs(self) -> list[Input]:
        """Its features."""
        return [Input("a feature")] * self.width
