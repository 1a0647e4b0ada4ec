"""A folder of images as a table, with each one's path and the folder that it lies in."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

import pandas as pd

from boundlab.models.errors import InputError, listed
from boundlab.models.tabular.pictures import ENDINGS

_TRAINING, _TESTS = {"train", "training"}, {"test", "testing"}
_PARTS = {*_TRAINING, *_TESTS, "val", "valid", "validation", "dev", "eval"}
_SYSTEM = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
_AS_A_TABLE = "list the files in a table, with a column of paths and one of labels, and give that"


class Photos(NamedTuple):
    """`table` has the columns image and label. Its last `test_rows` are a test set."""

    table: pd.DataFrame
    test_rows: int | None
    notes: list[str]


def holds_images(path: Path) -> bool:
    """Say whether a path is an image, or a folder with any."""
    return any(map(_is_image, _files(path))) if os.path.isdir(path) else _is_image(path)  # noqa: PTH112


def image_files(folder: Path) -> tuple[list[PurePath], list[str]]:
    """Return the images below a folder, by name, and a note on its other files."""
    found = sorted(_files(folder))
    others = [str(path) for path in found if not _is_image(path)]
    note = f"Left out {len(others):,} files whose endings are not an image's: {listed(others)}."
    return [*filter(_is_image, found)], [note] if others else []


def read_photos(folder: Path) -> Photos:
    """Take a folder for each class, with or without train and test above them."""
    if not folder.is_dir():
        raise InputError(f"{folder} is one image. Give a folder that has a folder of images for each class.")
    files, notes = image_files(folder)
    shared = len(PurePath(os.path.commonpath([path.parent for path in files])).parts)  # as archives have
    folders = [path.parts[shared:-1] for path in files]
    tops = {each[0].lower() for each in folders if each}
    is_split = bool(tops & _TRAINING) and tops <= _PARTS and any(len(each) > 1 for each in folders)
    if not tops or (not is_split and tops <= _PARTS):
        raise InputError(
            f"{folder} has no folder for each class. Sort the images into those, or {_AS_A_TABLE}."
        )
    if not is_split and tops & _TRAINING and tops & _TESTS:
        raise InputError(
            f"{folder} has train and test beside {listed(sorted(tops - _PARTS))}, so it is not clear which "
            "folders are classes. Move the others away."
        )
    _refuse_albums(folder, folders, 1 + is_split)
    labels = [each[is_split] if len(each) > is_split else None for each in folders]
    tested = [
        is_split and bool(label) and each[0].lower() in _TESTS
        for each, label in zip(folders, labels, strict=True)
    ]
    if is_split and (joined := sorted(tops - _TRAINING - _TESTS)):
        notes.append(f"The images in {listed(joined)} join those in train, which is split anew.")
    names = [path.as_posix() for path in files]
    # A folder's files have no order, and one by class could pass for an order in time.
    order = sorted(
        range(len(files)), key=lambda p: (tested[p], hashlib.sha256(os.fsencode(names[p])).digest())
    )
    table = pd.DataFrame({"image": pd.Series(names, dtype=object), "label": [*map(printable, labels)]})
    return Photos(table.iloc[order].set_axis(range(1, len(table) + 1)), sum(tested) or None, notes)


def printable(name: str | None) -> str | None:
    """Spell out the bytes of a file's name that are no UTF-8."""
    return name and os.fsencode(name).decode(errors="backslashreplace")


def _refuse_albums(root: Path, folders: list[tuple[str, ...]], depth: int) -> None:
    """Images that share a folder within a class may be of one patient or one film, and so not independent."""
    seen: dict[tuple[str, ...], tuple[str, ...]] = {}
    for each in folders:
        if len(each) >= depth and (other := seen.setdefault(each[:depth], each)) != each:
            raise InputError(
                f"in {root}, {'/'.join(other)} and {'/'.join(each)} both hold images, so it is not clear "
                "whether they are classes, or groups such as patients. Keep each class's images in one "
                f"folder, or {_AS_A_TABLE}, with any groups as a third column for --group."
            )


def _files(folder: Path) -> Iterator[PurePath]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}.")

    for place, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = filter(_is_seen, folders)
        yield from (PurePath(place, name).relative_to(folder) for name in filter(_is_seen, names))


def _is_seen(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM


def _is_image(path: PurePath) -> bool:
    return path.suffix.lower() in ENDINGS
