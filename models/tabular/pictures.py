"""An image as the cell of a table. The cell knows where the file's bytes are, and does not hold them."""

import base64
import hashlib
import io
import os
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError, shown

if TYPE_CHECKING:
    from PIL import Image

ENDINGS = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm"),
    *(".heic", ".heif"),  # these cannot be read, which the user must hear
)
MOST_PIXELS, MOST_BYTES = 128_000_000, 2**28
SMALL = 64
"""Up to this many pixels a side, an image is no photo. Two such, as of digits, may look alike by chance."""
THUMBNAIL = 16

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")  # others may start a program
_DRAFT = 512  # a JPEG is decoded at no less than this many pixels a side, which saves most of the time
_SAMPLE = 20


class UnreadableError(ValueError):
    """A file is no whole image. The message is the reason."""


@dataclass(frozen=True, order=True, slots=True, repr=False)
class Picture:
    """`digest` hashes its file. That is its value and its text, so a table is the same wherever it lies.

    A photo has a `thumbnail`, by which its copies at other sizes are found.
    """

    digest: str
    name: str = field(compare=False)
    read: Callable[[], bytes] = field(compare=False)
    thumbnail: bytes = field(compare=False)

    def __repr__(self) -> str:
        return f"image {self.digest}"

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel with the bytes, since another node has neither the file nor the spool."""
        return Picture, (self.digest, self.name, partial(bytes, self.read()), self.thumbnail)

    def image(self) -> "Image.Image":
        """Decode it."""
        try:
            if digest_of(content := self.read()) == self.digest:
                return decoded(content, self.name)
        except UnreadableError:
            pass
        raise InputError(f"{self.name} has changed since it was read. Run the command again.")


def digest_of(content: bytes) -> str:
    """Hash a file's bytes."""
    return hashlib.sha256(content).hexdigest()[:32]


def decoded(content: bytes, name: str) -> "Image.Image":
    """Return an image as a viewer shows it: upright, in 8 bits of red, green and blue, and on white."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    too_large = InputError(f"{name} has over {MOST_PIXELS:,} pixels, which is the limit. Shrink it.")
    try:
        with warnings.catch_warnings(action="ignore"):  # of its size, or of odd metadata
            image: Any = Image.open(io.BytesIO(content), formats=_FORMATS)
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            image.draft(None, (_DRAFT, _DRAFT))
            return in_colour(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UnreadableError(f"it is none of {', '.join(_FORMATS)}") from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each of Pillow's decoders has errors of its own
        raise UnreadableError(str(error) or type(error).__name__) from None


def in_colour(image: "Image.Image") -> "Image.Image":
    """Convert any mode to RGB. Pillow's own conversion would clip 16 bits, and show what alpha hides."""
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = next((top for top in (1, 255) if image.mode == "F" and values.max() <= top), 65535)
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def as_column(X: Any) -> pd.Series | None:
    """Return one image, or a list of images or their paths, as a column. Anything else gives None."""
    is_list = isinstance(X, list | tuple | pd.Series) or (isinstance(X, np.ndarray) and X.ndim == 1)
    column = pd.Series(np.fromiter(X if is_list else [X], object), dtype=object)
    return column if looks_like_pictures(column) else None


def is_pictures(column: pd.Series) -> bool:
    """Say whether a column's cells have been read as images."""
    cells = column.array if column.dtype == object else ()
    return isinstance(next((cell for cell in cells if not _is_blank(cell)), None), Picture)


def looks_like_pictures(column: pd.Series) -> bool:
    """Say whether most of a column's first cells are images, their bytes, or names with an image's ending."""
    if column.dtype.kind != "O":
        return False

    def is_one(cell: Any) -> bool:
        cell = _unwrapped(cell)
        if isinstance(cell, bytes):
            return _has_header(cell)
        if isinstance(cell, str | os.PathLike):
            return str(cell).strip().lower().endswith(ENDINGS)
        return isinstance(cell, Picture) or hasattr(cell, "getbands")

    cells = [*islice((cell for cell in column.iloc[: 50 * _SAMPLE].tolist() if not _is_blank(cell)), _SAMPLE)]
    return 2 * sum(map(is_one, cells)) > len(cells)


class PictureReader:
    """Reads one table's images, block after block.

    A path starts at the first of the `folders` that has it. With none, no file is opened, as for a server.
    """

    def __init__(self, folders: Sequence[Path] = (Path(),)) -> None:
        self.folders, self.faults, self.count = folders, list[str](), 0
        self._by_pixels: dict[bytes, Picture] = {}

    def finds(self, column: pd.Series) -> bool:
        """Say whether any of some cells across a column is an image, or names a file."""
        cells = column.dropna()
        some = map(_unwrapped, cells.iloc[:: 1 + len(cells) // (5 * _SAMPLE)].tolist())
        return any(not isinstance(cell, str | os.PathLike) or self._path(str(cell)) for cell in some)

    def read(self, column: pd.Series) -> pd.Series:
        """Return a Picture for each cell, or None where it is empty or cannot be read."""
        cells = [self._one(cell, f"row {row} of {column.name!r}") for row, cell in column.items()]
        return pd.Series(cells, column.index, object, column.name)

    def warnings(self) -> list[str]:
        """Name and count the images that could not be read."""
        more = f"; and {len(self.faults) - 8:,} more" if len(self.faults) > 8 else ""
        said = f"{len(self.faults):,} of {self.count:,} images cannot be read, and count as missing: "
        return [f"{said}{'; '.join(self.faults[:8])}{more}."] if self.faults else []

    def check_any(self) -> None:
        """Refuse images of which none could be read."""
        if self.faults and len(self.faults) == self.count:
            raise InputError(f"no image can be read, the first being {self.faults[0]}.")

    def _one(self, given: Any, name: str) -> Picture | None:
        if _is_blank(cell := _unwrapped(given)):
            return None
        if isinstance(cell, Picture):
            return cell
        self.count += 1
        if isinstance(given, Mapping) and isinstance(given.get("path"), str):
            name = given["path"]
        try:
            if isinstance(cell, str) and (sent := _from_base64(cell)):
                cell = sent
            if isinstance(cell, str | os.PathLike):
                name, source = str(cell), self._file(str(cell))
            else:
                source = self._spooled(cell if isinstance(cell, bytes) else _as_file(cell))
            image = decoded(content := source(), name)
        except UnreadableError as error:
            self.faults.append(f"{shown(name)} ({error})")
            return None
        # One picture in two formats, or with other metadata, is still one.
        pixels = hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()
        thumbnail = image.resize((THUMBNAIL,) * 2).tobytes() if max(image.size) > SMALL else b""
        first = self._by_pixels.setdefault(pixels, Picture(digest_of(content), name, source, thumbnail))
        return first if first.name == name else replace(first, name=name)

    def _file(self, name: str) -> Callable[[], bytes]:
        if not self.folders:
            raise UnreadableError("a server opens no path, so send the file's bytes in base64")
        if (path := self._path(name)) is None:
            raise UnreadableError("there is no such file")
        return partial(_file_bytes, path)

    def _path(self, name: str) -> Path | None:
        """The table may have been written on Windows."""
        spellings = [os.path.expanduser(each) for each in (name, name.strip().replace("\\", "/"))]  # noqa: PTH111
        paths = (folder / each for folder in self.folders for each in spellings)
        return next((path.absolute() for path in paths if os.path.isfile(path)), None)  # noqa: PTH113 (long names)

    def _spooled(self, content: bytes) -> Callable[[], bytes]:
        start = self._spool.seek(0, os.SEEK_END)
        self._spool.write(content)
        self._spool.flush()
        return partial(_part, self._spool, len(content), start)

    @cached_property
    def _spool(self) -> IO[bytes]:
        return tempfile.TemporaryFile()  # it has no name, and goes with the last Picture


def _file_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} has over {MOST_BYTES:,} bytes, which is the limit. Shrink it.")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror) from None


def _part(spool: IO[bytes], length: int, start: int) -> bytes:
    return os.pread(spool.fileno(), length, start)


def _unwrapped(cell: Any) -> Any:
    """Hugging Face's cells have the bytes or else a path."""
    is_pair = isinstance(cell, Mapping) and {"bytes", "path"} & cell.keys()
    return (cell.get("bytes") or cell.get("path")) if is_pair else cell


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


def _from_base64(text: str) -> bytes | None:
    with suppress(ValueError):
        content = base64.b64decode("".join(text.rpartition(";base64,")[2].split()), validate=True)
        return content if _has_header(content) else None
    return None


def _has_header(content: bytes) -> bool:
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            Image.open(io.BytesIO(content), formats=_FORMATS)
    except Image.DecompressionBombError:
        pass
    except (OSError, ValueError):
        return False
    return True


def _as_file(cell: Any) -> bytes:
    from PIL import ImageOps

    if not hasattr(cell, "getbands"):
        raise UnreadableError(f"it is a {type(cell).__name__}, and no path, bytes or PIL image")
    in_colour(ImageOps.exif_transpose(cell)).save(saved := io.BytesIO(), "PNG", compress_level=1)
    return saved.getvalue()
