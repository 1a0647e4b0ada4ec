"""A GP's inputs as the user knows them: a table's text and gaps, and each column's name and unit."""

from typing import NamedTuple

import pandas as pd

from boundlab.models.gp.settings import RegressOptions
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.reading import Reading

_SPANS = {"years": 1000, "months": 27, "days": 2, "hours": 0}  # from how many days on each is used
_DAYS = {"years": 365.2425, "months": 365.2425 / 12, "days": 1, "hours": 1 / 24}


class Unit(NamedTuple):
    """An input's name and, if it is a time, the days that one of it stands for."""

    name: str
    days: float = 0

    def length(self, value: float) -> str:
        """Put a length along it into words."""
        if not self.days:
            return f"{value:.3g} in {self.name!r}"
        span = next(name for name, least in _SPANS.items() if value * self.days >= least)
        return f"{value * self.days / _DAYS[span]:.3g} {span}"


def encoding_for(train: pd.DataFrame, options: RegressOptions, reading: Reading) -> Preprocessing:
    """Learn how to encode the rows. A kernel that is not given by name finds each column in its place."""
    fitted = Preprocessing.fit(train, reading=reading, keep_all=not isinstance(options.kernel, str))
    return fitted.with_components(train) if options.kernel == "auto" else fitted


def units_of(preprocessing: Preprocessing) -> list[Unit]:
    """Name the inputs that a preprocessing makes, in order."""
    return [Unit(*each) for each in preprocessing.inputs]
