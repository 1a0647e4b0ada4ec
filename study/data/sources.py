"""From a name or a path to a data set: the data folder, the embedded sets, the cache, then OpenML."""

import itertools
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError, find_column, unknown
from boundlab.models.files import path_of
from boundlab.models.tabular.pictures import is_pictures
from study.data.catalogue import Entry, built_in_entries
from study.data.dataset import Dataset, Description
from study.data.download import DownloadError, cached_path, download, recorded_targets
from study.data.files import SUFFIXES
from study.data.options import FileOptions
from study.data.photos import holds_images
from study.data.tables import Contents


@dataclass(frozen=True)
class Sources:
    """Where data is looked for. `entries` are a study file's own, and `options` overrule those.

    `classes` says that the target holds labels.
    """

    folder: Path | None = None
    target: str | None = None
    entries: Mapping[str, Entry] = field(default_factory=dict)
    image_shape: tuple[int, int, int] | None = None
    classes: bool = True
    options: FileOptions = field(default_factory=FileOptions)

    def __post_init__(self) -> None:
        if self.folder and not os.path.isdir(self.folder):  # noqa: PTH112 (Path.is_dir raises for long names)
            raise InputError(
                f"the data folder {self.folder} does not exist. Check --data-dir and BOUNDLAB_DATA_DIR."
            )

    def load(self, source: Any, *, needs: Collection[str] | None = None, labelled: bool = True) -> Dataset:
        """Return the data set that a name, a path or a DataFrame holds, downloading it if need be.

        Args:
            needs: The columns that must be readable, beside the target and those with a stated type. Any
                other that is not stays text or is left aside. By default a model is to learn from them all.
            labelled: Whether it has a target. If not, every row gets the label 0, under no name.
        """
        name, contents, entry = self._read(source, needs, labelled, self.classes)
        return Dataset.of_contents(name, contents, entry, classes=self.classes, learnt_from=needs is None)

    def load_again(
        self, source: Any, fingerprint: str, *, needs: Collection[str] | None = None, labelled: bool = True
    ) -> Dataset:
        """Return the table behind a stored result, read as it was then if that differs."""
        dataset = self.load(source, needs=needs, labelled=labelled)
        if dataset.description.fingerprint == fingerprint:
            return dataset
        # Labels were once read as quantities, a quantity as labels, and the paths of images as text.
        ways = [True, False] if "image" in dataset.kinds.values() else [True]
        for opens, classes in itertools.product(ways, (self.classes, not self.classes)):
            with suppress(InputError):
                name, contents, entry = self._read(source, needs, labelled, classes, opens)
                for each in (contents, contents.as_first_released()):
                    earlier = Dataset.of_contents(name, each, entry, classes=classes)
                    if earlier.description.fingerprint != fingerprint:
                        continue
                    if classes or not self.classes:
                        return earlier
                    warning = (
                        f"The result counts {earlier.description.classes} classes, where the labels as typed "
                        f"are {dataset.description.classes}: some were merged, changed or left out. "
                        "Compute it again."
                    )
                    return replace(earlier, warnings=(warning, *earlier.warnings))
        return dataset

    def describe(self, source: str) -> Description:
        """Describe the data set, from its entry if that saves a download."""
        entry = self._entry(source)
        if entry.rows and entry.columns and not entry.embedded and self._path(source) is None:
            size = (entry.rows, entry.columns, entry.classes or entry.rows)
            return Description(source, source, *size, entry.image_shape, entry.test_rows)
        return self.load(source).description

    def _read(
        self, source: Any, needs: Collection[str] | None, labelled: bool, classes: bool, opens: bool = True
    ) -> tuple[str, Contents, Entry]:
        """Return a source's name, its typed table, and all that is known of it."""
        source = str(source) if isinstance(source, os.PathLike) else source
        name, entry = (
            (name_of(source), self._entry(source)) if isinstance(source, str) else ("table", Entry())
        )
        shape, options, path = self.image_shape or entry.image_shape, self.options.over(entry), None
        if not isinstance(source, str):
            contents = Contents.of_frame(source)
        elif (path := self._path(source)) is None and entry.embedded:
            from sklearn import datasets

            contents = Contents(getattr(datasets, entry.embedded)(as_frame=True).frame)
        else:
            try:
                path = path or download(self._remote(source))
            except DownloadError as error:
                raise InputError(self._explain(source, error)) from None
            contents = Contents.of_file(path, options, self.target, shape, needs)
            contents = self._with_one_target(contents, path, name) if labelled else contents
        contents = (contents if opens else replace(contents, pictures=None)).typed(
            str(path or name), options, self.target, classes=classes, needs=needs, labelled=labelled
        )
        if needs:  # `verify` knows no needs, and must open the same images
            images = [name for name in needs if name in contents.table and is_pictures(contents.table[name])]
            options = options.over(FileOptions(types=dict.fromkeys(images, "image")))
        known = {
            "image_shape": shape or contents.image_shape,
            "test_rows": entry.test_rows or contents.test_rows,
        }
        return name, contents, entry.model_copy(update=known | options.stated)

    def _with_one_target(self, contents: Contents, path: Path, name: str) -> Contents:
        """Keep OpenML's other targets out of the inputs."""
        single, note = {str(entry.openml) for entry in built_in_entries().values()}, None
        if path == cached_path(path.stem) and path.stem not in single and recorded_targets(path) is None:
            try:
                download(path.stem)
            except DownloadError as error:
                note = f"If {name} has several targets, the others are among the inputs: {error}."
        targets, others = recorded_targets(path), []
        if targets == [] and self.target is None:
            note = "OpenML names no target, so the last column is taken. Name another with --target."
        elif targets and len(targets) > 1:
            if self.target is None:
                raise InputError(
                    f"{name} has {len(targets)} targets: {', '.join(map(repr, targets))}. Choose one with "
                    "--target, and the others are left out of the inputs."
                )
            chosen = find_column(name, list(contents.table.columns), self.target, "--target")
            others = [column for column in targets if column != chosen]
            note = f"Left out of the inputs, as OpenML's targets: {', '.join(map(repr, others))}."
        notes = [*contents.notes, *filter(None, [note])]
        return replace(contents, table=contents.table.drop(columns=others), notes=notes)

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
            return path_of(source)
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
    if "/" in source or os.sep in source or source.lower().endswith(SUFFIXES):
        return True
    return os.path.exists(source) and source not in built_in_entries() and holds_images(Path(source))  # noqa: PTH110


def name_of(source: str) -> str:
    """Return the name under which a source's runs are recorded."""
    if not is_file(source):
        return source
    path = Path(os.path.abspath(source))  # noqa: PTH100 (it names "." and "..", and follows no link)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
