"""The settings of a GP run. docs/reference/study-files.md describes them."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from boundlab.models.gp.methods import KERNELS, METHODS
from study.families.settings import Settings, name_or_code


class GPSettings(Settings):
    """One point of a grid."""

    test_fraction: float = Field(0.33, ge=0, lt=1)
    max_rows: int | None = Field(None, ge=2)

    method: Literal[tuple(METHODS)] = "neighbour"  # type: ignore[valid-type]
    kernel: Annotated[str, name_or_code(*KERNELS)] = "matern32"
    hyperparameters: Literal["own", "exact"] = "own"
    noise_guard: float | None = Field(None, ge=0, lt=1)
    n_inducing: int = Field(256, ge=1)
    n_neighbours: int = Field(32, ge=0, le=512)
    max_iter: int = Field(2000, ge=0)
    tol: float = Field(1e-4, ge=0)
    cg_tolerance: float | None = Field(None, ge=0)
    max_cg_steps: int = Field(100, ge=0)
    cg_warm_start: bool = True
    memory_mib: float = Field(1024, ge=1)
    test_progress: bool = False

    @classmethod
    def idle(cls, values: Mapping[str, Any]) -> tuple[str, ...]:
        of_training = ("noise_guard", "cg_tolerance", "cg_warm_start", "test_progress")
        return METHODS[values["method"]].idle + (of_training if values["hyperparameters"] == "exact" else ())

    def sizes(self, rows: int) -> tuple[int, int]:
        """Return the numbers of training and test rows, of a table with that many."""
        test = round(self.test_fraction * rows)
        most = self.max_rows or rows
        return min(most, rows - test), min(most, test)

    def shape(self) -> Hashable:
        """Return what decides the rows and the exact GP's fit, which a batch shares."""
        return (
            self.seed,
            self.test_fraction,
            self.max_rows,
            self.kernel,
            self.hyperparameters,
            self.max_iter,
            self.tol,
        )
