"""What is known of a data set from its name alone."""

from functools import cache
from pathlib import Path
from typing import Literal

import yaml
from pydantic import PositiveInt

from study.data.options import FileOptions


class Entry(FileOptions):
    """One data set in datasets.yaml, or under `datasets` in a study file.

    Attributes:
        embedded: The scikit-learn function that returns it.
        openml: Its id on OpenML.
        obtain: How to get it, where it must not be looked for on OpenML.
        rows, columns, classes: Its size, counting input columns only. They let --dry-run do without it.
        image_shape: (channels, height, width), where its columns are pixels.
        test_rows: How many rows at its end are the standard test set.
    """

    embedded: Literal["load_digits"] | None = None
    openml: PositiveInt | None = None
    obtain: str | None = None
    rows: PositiveInt | None = None
    columns: PositiveInt | None = None
    classes: PositiveInt | None = None
    image_shape: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    test_rows: PositiveInt | None = None


@cache
def built_in_entries() -> dict[str, Entry]:
    """Return the entries that come with Boundlab."""
    content = yaml.safe_load((Path(__file__).parent.parent / "datasets.yaml").read_bytes())
    return {name: Entry(**entry) for name, entry in content.items()}
