"""What the encoders of images and of free text share: either may go through a pretrained network."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from boundlab.models.tabular.pretrained.checkpoint import Checkpoint
from boundlab.models.tabular.pretrained.store import key_of


class Pretrained(BaseModel):
    """The part of an encoder that may have a `checkpoint`."""

    checkpoint: Checkpoint | None = None

    @abstractmethod
    def items(self, table: pd.DataFrame) -> pd.Series:
        """Return what the network is given, by the place of each row that has anything."""

    def features(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Return the network's features, which are zeros for a missing cell."""
        found = np.zeros((len(table), self.checkpoint.width if self.checkpoint else 0), np.float32)
        if self.checkpoint and len(items := self.items(table)):
            found[items.index] = self.checkpoint.features(items.tolist())
        return found

    def hashes(self, table: pd.DataFrame) -> NDArray[Any]:
        """Return a hash of each row's item, as numbers. Features would differ in their last bits."""
        found, items = np.zeros((len(table), 8), np.float32), self.items(table)
        found[items.index] = np.frombuffer(bytes.fromhex("".join(map(key_of, items))), "<u2").reshape(-1, 8)
        return found
