"""Images, as a pretrained network's features or as a few pixels."""

from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from boundlab.models.tabular.encoders.base import Input, Task
from boundlab.models.tabular.encoders.pretrained import Pretrained
from boundlab.models.tabular.pictures import SMALL, Picture, is_pictures
from boundlab.models.tabular.pretrained.spreading import encode_here

CENTRE, SPREAD = 127.5, 64.0
"""Of every pixel."""

_SHRUNK = 32  # pixels a side, for a photo with no encoder
_LOOKS = 50
_COMPONENTS, _ROWS_FOR_COMPONENTS = 24, 2000


class Images(Pretrained):
    """With no `checkpoint`, an image becomes pixels in this `shape`: channels, height and width.

    For a quantity it gives only the `components`, since a GP learns a length scale for each input.
    """

    kind, rank = "image", 5
    finding = "Read as images"

    shape: list[Annotated[int, Field(gt=0, le=SMALL)]] = Field(default_factory=list)
    components: list[list[float]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        is_shape = len(self.shape) == 3 and self.shape[0] in (1, 3)
        if is_shape == bool(self.checkpoint) or (self.checkpoint and self.checkpoint.modality != "image"):
            raise ValueError("it needs either a shape or an encoder of images")
        return self

    @classmethod
    def accepts(cls, column: pd.Series, task: Task) -> bool:
        """Take the cells that were read as images."""
        return is_pictures(column)

    @classmethod
    def fit(cls, table: pd.DataFrame, task: Task) -> Self:
        """Small grey images, such as digits, are unlike the photos that an encoder knows, and stay pixels."""
        sizes, is_grey = Counter[tuple[int, int]](), True
        for picture in table.iloc[:, 0].dropna().iloc[:_LOOKS]:
            image = picture.image()
            sizes[image.height, image.width] += 1
            is_grey &= not np.ptp(np.asarray(image.resize((_SHRUNK, _SHRUNK))), axis=2).any()
        size = next((size for size, _ in sizes.most_common(1) if max(size) <= SMALL), None)
        choice = task.reading.encoder or "auto"
        checkpoint = None if choice == "auto" and is_grey and size else task.chosen(choice, "image")
        shape = [] if checkpoint else [1 if is_grey else 3, *(size or (_SHRUNK, _SHRUNK))]
        made = cls(columns=list(table.columns), checkpoint=checkpoint, shape=shape)
        return made if task.classes else made._with_components(table)

    def encode(self, table: pd.DataFrame) -> NDArray[Any]:
        """Return the features or the pixels, or their components."""
        if self.checkpoint:
            found = self.features(table)
        else:
            found = np.zeros((len(table), np.prod(self.shape)), np.float32)
            for place, picture in self.items(table).items():
                found[place] = self._pixels(picture)
        return found @ self._directions if self.components else found

    @cached_property
    def inputs(self) -> list[Input]:
        """Features or pixels."""
        width = self.encode(pd.DataFrame(None, [0], self.columns)).shape[1]
        return [Input(self.columns[0], origin="encoder" if self.checkpoint else "")] * width

    @cached_property
    def _directions(self) -> NDArray[np.float64]:
        return np.transpose(self.components)

    def _pixels(self, picture: Picture) -> NDArray[np.float64]:
        channels, height, width = self.shape
        image = picture.image().resize((width, height)).convert("L" if channels == 1 else "RGB")
        return (np.atleast_3d(np.asarray(image)).transpose(2, 0, 1).ravel() - CENTRE) / SPREAD

    def _with_components(self, table: pd.DataFrame) -> Self:
        if self.checkpoint:
            encode_here(self.checkpoint, self.items(table).tolist())
        rows = self.encode(table.iloc[:_ROWS_FOR_COMPONENTS])
        directions = np.linalg.svd(rows - rows.mean(0), full_matrices=False)[2][:_COMPONENTS]
        return self.model_copy(update={"components": directions.astype(float).round(6).tolist()})
