"""Studies take their rows as independent. On a table that shows otherwise they stop, unless the user vouches.

Going on or stopping makes one claim at most, so unlike a choice among readings it costs no share of delta.
"""

from dataclasses import replace

from boundlab.models.errors import InputError
from boundlab.models.guard import Sampling, guard
from study.data.catalogue import Entry, built_in_entries
from study.data.dataset import Dataset
from study.data.sources import is_file

VOUCHED = "The user vouches that the rows are independent, though"


def is_stated(setting: bool | list[str], source: str, dataset: Dataset) -> bool:
    """Say whether a study file's `independent` covers a table. A name covers no other table of that name."""
    if isinstance(setting, bool):
        return setting
    known = built_in_entries().get(source, Entry()).rows
    return source in setting and not is_file(source) and known in (None, dataset.description.rows)


def guarded(dataset: Dataset, *, classes: bool, stated: bool) -> tuple[Dataset, Sampling]:
    """Return the table, with a warning if the user overrules the guard, and how its rows are read."""
    data, classes = dataset.description, classes or dataset.target.dtype.kind not in "biuf"
    found = guard(dataset.inputs, dataset.target, classes=classes, pixels=bool(data.image_shape)).sampling
    if found.reading == "independent":
        return dataset, Sampling()
    if not stated:
        raise InputError(
            f"the rows of {data.name} do not look independent: {found.why}. A study's results would then be "
            f"too good. `boundlab {'certify' if classes else 'regress'}` allows for such rows. If you know "
            "that they are independent, write `independent: true` in the study file, or pass --independent."
        )
    warned = replace(dataset, warnings=(f"{VOUCHED} {found.why}.", *dataset.warnings))
    return warned, Sampling(source="user", why=found.why)


def as_vouched(text: str, warnings: str) -> str:
    """Put the user's word before a run's promise, if the run's warnings say that it rests on that."""
    lead = Sampling(source="user").lead
    return text.replace("With probability", f"{lead} probability", 1) if VOUCHED in warnings else text
