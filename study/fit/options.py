"""What a user may choose when one table becomes one bundle. Importing this takes no time."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundlab.models.errors import InputError

if TYPE_CHECKING:
    from study.code.reference import Code
    from study.data.dataset import Description


@dataclass(frozen=True)
class FitOptions:
    """The bundle goes to `out`, and the ledger and MLflow's log of `command` to `runs`, where given."""

    out: Path | None = None
    test_fraction: float = 0.0
    minutes: float = 5.0
    seed: int = 0
    runs: Path | None = None
    command: str = ""

    def learning_rows(self, data: "Description", least: int, purpose: str) -> int:
        """Count the rows outside the test set, and refuse too few. A table's own test set comes first."""
        test = data.test_rows or round(self.test_fraction * data.rows)
        if data.rows - test < least:
            raise InputError(
                f"{data.name} has too few rows: {data.rows - test} to learn from, where {purpose} needs "
                f"{least}. Bring more rows{', or lower --test-fraction' if test else ''}."
            )
        return data.rows - test


@dataclass(frozen=True)
class CertifyOptions(FitOptions):
    """As `CertifiedClassifier` describes them. `model` may also be the user's `Code`."""

    trials: int | None = None
    predictor: str | None = None
    model: Any = None
    preprocess: Any = None
    cluster: str | None = "none"


@dataclass(frozen=True)
class TuneOptions(FitOptions):
    """`minutes` count only `by_clock`. `code` is the user's, where it must travel to the workers."""

    trials: int | None = None
    by_clock: bool = False
    cluster: str | None = "none"
    code: "Code | None" = None
