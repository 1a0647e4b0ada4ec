"""A classifier with its bounds, and its bundle."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundlab.bounds import Certificate
from boundlab.models.bundle import EVIDENCE, LEARNT, SUMMARY, Bundle
from boundlab.models.claims.evidence import Evidence
from boundlab.models.stochastic.predictor import Predictor
from boundlab.models.tabular.splits import Cut, Split


@dataclass(frozen=True, eq=False)
class Certified:
    """`marks` hash the rows and groups that it learnt from.

    A fixed classifier's `evidence` is its answer for each row.
    """

    predictor: Predictor
    summary: dict[str, Any]
    cut: Cut
    split: Split
    marks: dict[str, NDArray[np.uint64]]
    evidence: Certificate | Evidence | None

    def bundle(self, data: Mapping[str, Any]) -> Bundle:
        """Gather all that `predict` and `verify` need. `data` says which table it is about."""
        files = {
            SUMMARY: self.summary,
            "data.json": {**data, "cut": asdict(self.cut)},
            "split.safetensors": vars(self.split),
            LEARNT: self.marks,
            **self.predictor.to_files(),
        }
        if isinstance(self.evidence, Evidence):
            return Bundle("fixed", files | {EVIDENCE: self.evidence.to_arrays()})
        return Bundle("classification", files)
