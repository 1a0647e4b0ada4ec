"""Reading an MLflow store again and again, and never writing to it.

MLflow's client creates the tables of any database that it opens, and builds an object for every value that it
reads. So a database is read with plain SQL, and the client is kept for servers.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from study.families.stages import Curves
from study.tracking.client import tracking_uri
from study.tracking.records import Experiment, Logged

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


class Reader(Protocol):
    """A store. Its methods raise InputError if it cannot be read."""

    def studies(self) -> list[Experiment]:
        """Return the studies. A store that does not exist has none."""

    def ended(self, study: Experiment) -> Mapping[str, Logged]:
        """Return the finished and failed runs by id. While none changes, it is the very same mapping."""

    def curves(self, run_id: str) -> Curves:
        """Return a run's curves."""


def open_reader(out: Path) -> Reader:
    """Return the reader for the store in MLFLOW_TRACKING_URI, or else in the output folder."""
    if tracking_uri(out).partition(":")[0].partition("+")[0] in _DATABASES:
        from study.tracking.sql import Database

        return Database(out)
    from study.tracking.server import Server

    return Server(out)
