"""From a name or a path to a data set: the data folder, the embedded sets, the cache, then OpenML."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from study.data.catalogue import Entry, built_in_entries
from study.data.contents import Contents
from study.data.dataset import Dataset, Description
from study.data.download import DownloadError, cached_path, download, with_one_target
from study.data.files import SUFFIXES
from study.data.options import FileOptions
from study.data.tables import read_contents
from study.errors import InputError, unknown


@dataclass(frozen=True)
class Sources:
    """Where data is looked for. `entries` are a study file's own, and `options` overrule those.

    `classes` says that the target holds labels. `Schema` explains `words` and `literal`.
    """

    folder: Path | None = None
    target: str | None = None
    entries: Mapping[str, Entry] = field(default_factory=dict)
    image_shape: tuple[int, int, int] | None = None
    classes: bool = True
    options: FileOptions = field(default_factory=FileOptions)
    words: bool = False
    literal: bool = False

    def __post_init__(self) -> None:
        if self.folder and not os.path.isdir(self.folder):  # noqa: PTH112 (Path.is_dir raises for long names)
            raise InputError(
                f"the data folder {self.folder} does not exist. Check --data-dir and BOUNDLAB_DATA_DIR."
            )

    def load(self, source: str) -> Dataset:
        """Return the data set, downloading it if need be."""
        entry, path = self._entry(source), self._path(source)
        stated, options = self.image_shape or entry.image_shape, self.options.over(entry)
        if path is None and entry.embedded:
            from sklearn import datasets

            contents = Contents(getattr(datasets, entry.embedded)(as_frame=True).frame)
        else:
            try:
                path = path or download(self._remote(source))
            except DownloadError as error:
                raise InputError(self._explain(source, error)) from None
            flags = {"classes": self.classes, "literal": self.literal, "words": self.words}
            contents = read_contents(path, stated, options, self.target, **flags)
            contents = with_one_target(contents, path, name_of(source), self.target)
        known = {
            "image_shape": stated or contents.image_shape,
            "test_rows": entry.test_rows or contents.test_rows,
        }
        entry = entry.model_copy(update=known | options.stated)
        return Dataset.of(name_of(source), contents, self.target, entry, classes=self.classes)

    def load_again(self, source: str, fingerprint: str) -> Dataset:
        """Return the table behind a stored result, read as it was then if that differs."""
        dataset = self.load(source)
        if dataset.description.fingerprint == fingerprint:
            return dataset
        for classes, literal in ((self.classes, True), (not self.classes, False), (not self.classes, True)):
            with suppress(InputError):
                earlier = replace(self, classes=classes, literal=literal).load(source)
                if earlier.description.fingerprint == fingerprint:
                    break
        else:
            return dataset
        if classes or not self.classes:  # a regression may have run on a classifier's reading of the target
            return earlier
        warning = (
            f"The result counts {earlier.description.classes} classes, where the labels as typed are "
            f"{dataset.description.classes}: some were merged, changed or left out. Compute it again."
        )
        return replace(earlier, warnings=(warning, *earlier.warnings))

    def describe(self, source: str) -> Description:
        """Describe the data set, from its entry if that saves a download."""
        entry = self._entry(source)
        if entry.rows and entry.columns and not entry.embedded and self._path(source) is None:
            size = (entry.rows, entry.columns, entry.classes or entry.rows)
            return Description(source, source, *size, entry.image_shape, entry.test_rows)
        return self.load(source).description

    def _entry(self, source: str) -> Entry:
        # A file of the user's is not the known data set, even if it has that name.
        known = self.entries if is_file(source) else built_in_entries() | dict(self.entries)
        return known.get(name_of(source), Entry())

    def _remote(self, source: str) -> str:
        """Return the id or name under which OpenML has it."""
        entry = self._entry(source)
        if entry.obtain:
            raise InputError(f"there is no {source}.parquet in the data folder (--data-dir). {entry.obtain}")
        if not re.fullmatch(r"openml:[0-9]{1,9}|(?![0-9]+$)\w[\w.+()-]{0,127}", source):
            raise InputError(
                f"{source!r} is no file and no data set's name. For an OpenML id, write openml:44."
            )
        return str(entry.openml or source.removeprefix("openml:"))

    def _path(self, source: str) -> Path | None:
        """Return the file on this machine that holds it, if one does."""
        if is_file(source):
            return Path(source)
        if self.folder and os.path.isfile(path := self.folder / f"{source}.parquet"):  # noqa: PTH113
            return path
        entry = self._entry(source)
        if entry.embedded or entry.obtain:
            return None
        path = cached_path(self._remote(source))
        return path if path.is_file() else None

    def _explain(self, source: str, error: DownloadError) -> str:
        known = {*built_in_entries(), *self.entries}
        known |= {path.stem for path in self.folder.glob("*.parquet")} if self.folder else set()
        if source in known or source.startswith("openml:"):
            opening = f"cannot get {source}: {error}."
        else:
            opening = f"{unknown('data set', source, known)} It is not on this machine, and {error}."
        return (
            f"{opening} Check the name and the connection, or give a file: --data FILE, or NAME.parquet in "
            "--data-dir. `--data digits` needs no download."
        )


def is_file(source: str) -> bool:
    """Say whether a source is a path, not a name."""
    return "/" in source or os.sep in source or source.lower().endswith(SUFFIXES)


def name_of(source: str) -> str:
    """Return the name under which a source's runs are recorded."""
    if not is_file(source):
        return source
    path = Path(source)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
