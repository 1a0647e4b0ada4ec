"""Data sets made from tables in memory."""

from study.data.catalogue import Entry
from study.data.dataset import Dataset
from study.data.tables import Contents


def dataset_of(name, table, target=None, entry=None):
    """Take the named column, or else the last, as the labels."""
    entry = entry or Entry()
    return Dataset.of_contents(name, Contents.of_frame(table).typed(name, entry, target), entry, classes=True)
