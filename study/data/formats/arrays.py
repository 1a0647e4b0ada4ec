"""Images or rows in NumPy's npz format. Nothing in the file is unpickled."""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError
from study.data.files import File
from study.data.formats.sheet import unnamed
from study.data.limits import check_size

Shape = tuple[int, int, int]

_INPUTS = ("x", "images", "image", "imgs", "data", "features", "inputs", "arr_0")
_LABELS = ("y", "labels", "label", "target", "targets", "arr_1")
_PARTS = ("", "train", "val", "valid", "test")
_MOST_CHANNELS = 4


@dataclass(frozen=True)
class Arrays:
    """The rows, with any pixels in channel, height, width order. The last `test_rows` are the test set."""

    inputs: pd.DataFrame
    labels: pd.Series | None
    image_shape: Shape | None
    test_rows: int | None


def read_arrays(file: File, image_shape: Shape | None = None, *, labelled: bool = True) -> Arrays:
    """Read the inputs, and the labels if they are wanted. `image_shape` is the one that the user states."""
    with file.binary() as stream:
        try:
            with zipfile.ZipFile(io.BytesIO(stream.read())) as archive:
                names = {name.lower().removesuffix(".npy"): name for name in archive.namelist()}
                inputs, labels = _keys(names, _INPUTS), _keys(names, _LABELS) if labelled else {}
                if not inputs or (labelled and inputs.keys() != labels.keys()):
                    raise InputError(
                        f"{file} holds the arrays {', '.join(names)}. Save the inputs as x and the labels as "
                        "y, or as x_train, y_train, x_test and y_test."
                    )
                xs, ys = ([_array(archive, key, file) for key in keys.values()] for keys in (inputs, labels))
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
            raise InputError(f"{file} is not a whole npz file. Save or download it again.") from None
    if len({x.shape[1:] for x in xs}) > 1 or any(x.dtype.kind not in "biuf" or not x.size for x in xs):
        raise InputError(f"{file}: {' and '.join(inputs.values())} must hold numbers, in rows of one shape.")
    x, shape = _channels_first(np.concatenate(xs) if len(xs) > 1 else xs[0], image_shape, file)
    flat = x.reshape(len(x), -1).astype(
        np.float32 if x.itemsize == 2 and x.dtype.kind == "f" else x.dtype.type, copy=False
    )
    table = pd.DataFrame(flat, columns=unnamed(flat.shape[1]), copy=False)
    target = None
    if labelled:
        parts = [_labels(y, len(x), key, file) for x, y, key in zip(xs, ys, labels.values(), strict=True)]
        target = pd.Series(np.concatenate(parts), name="label")
    return Arrays(table, target, shape, len(xs[-1]) if "test" in inputs and len(xs) > 1 else None)


def _keys(names: dict[str, str], words: tuple[str, ...]) -> dict[str, str]:
    """Return the array of each part that the file has, such as x_train or train_images for `train`."""
    found = {}
    for part in _PARTS:
        spellings = [f"{a}{gap}{b}" for w in words for a, b in ((w, part), (part, w)) for gap in ("_", "")]
        if key := next((key for key in spellings if key in names), None):
            found[part] = names[key]
    return {"": found[""]} if "" in found and "train" in found else found


def _array(archive: zipfile.ZipFile, key: str, file: File) -> np.ndarray:
    with archive.open(key) as member:
        old = np.lib.format.read_magic(member) == (1, 0)
        shape, _, kind = (
            np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        )(member)
        if kind.hasobject:
            raise InputError(
                f"{file}: {key} holds pickled objects, which could run code. Save arrays of numbers or text."
            )
        if not shape or math.prod(shape) * kind.itemsize > archive.getinfo(key).file_size:
            raise ValueError("no rows, or fewer than its header says")
        check_size(file, shape[0], math.prod(shape[1:]), math.prod(shape) * kind.itemsize)
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _channels_first(x: np.ndarray, stated: Shape | None, file: File) -> tuple[np.ndarray, Shape | None]:
    if x.ndim <= 2:
        return x, None
    options = [x[:, None]] if x.ndim == 3 else [x, np.moveaxis(x, -1, 1)] if x.ndim == 4 else []
    if stated:
        if not (fitting := [option for option in options if option.shape[1:] == stated]):
            raise InputError(
                f"{file}: the images have the shape {x.shape}, which is not {stated} in channels, height and "
                "width. Correct the stated shape."
            )
    elif len(fitting := [option for option in options if option.shape[1] <= _MOST_CHANNELS]) != 1:
        raise InputError(
            f"{file}: the shape {x.shape} does not show where the channels are. Save N x H x W or "
            "N x H x W x C, or state the image shape."
        )
    channels, height, width = fitting[0].shape[1:]
    return fitting[0], (channels, height, width)


def _labels(y: np.ndarray, rows: int, key: str, file: File) -> np.ndarray:
    if (
        y.ndim == 2
        and y.shape[1] > 1
        and y.dtype.kind in "biuf"
        and np.isin(y, (0, 1)).all()
        and (y.sum(1) == 1).all()
    ):
        y = y.argmax(1)  # one-hot
    if len(y) != rows or y.size != rows or y.dtype.kind not in "biufUS":
        raise InputError(
            f"{file}: {key} has the shape {y.shape}. Save one label for each of the {rows:,} rows."
        )
    y = y.ravel()
    return (
        np.strings.decode(y, errors="replace") if y.dtype.kind == "S" else y.astype(y.dtype.newbyteorder("="))
    )
