"""What the encoders of images and of free text share: either may go through a pretrained network."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.tabular.encoders.base import Encoder
from boundlab.models.tabular.pretrained.checkpoint import Checkpoint
from boundlab.models.tabular.pretrained.store import key_of


class Features(Protocol):
    """A map to vectors that has seen none of the rows: a `Checkpoint` or a `Scattering`."""

    def features(self, items: Sequence[Any]) -> NDArray[np.float32]:
        """Return a row for each item, which depends on that item alone."""


class Pretrained(Encoder):
    """An encoder that may have a `checkpoint`. Unless it says otherwise, its one column holds image files."""

    checkpoint: Checkpoint | None = None

    @property
    def source(self) -> Features | None:
        """What makes its features."""
        return self.checkpoint

    @property
    def width(self) -> int:
        """The number of its features."""
        return self.checkpoint.width if self.checkpoint else 0

    def items(self, table: pd.DataFrame) -> pd.Series:
        """Return what the source is given, by the place of each row that has anything."""
        return table[self.columns[0]].reset_index(drop=True).dropna()

    def features(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Return the features, which are zeros for a missing cell."""
        found = np.zeros((len(table), self.width), np.float32)
        if self.source and len(items := self.items(table)):
            found[items.index] = self.source.features(items.tolist())
        return found

    def identity(self, table: pd.DataFrame) -> NDArray[Any]:
        """Return a hash of each row's item, as numbers. Features would differ in their last bits."""
        found, items = np.zeros((len(table), 8), np.float32), self.items(table)
        found[items.index] = np.frombuffer(bytes.fromhex("".join(map(key_of, items))), "<u2").reshape(-1, 8)
        return found
