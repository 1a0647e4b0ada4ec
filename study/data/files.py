"""A file's bytes and text, whatever its compression and encoding. It can be read more than once."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from boundlab.models.errors import InputError, shown
from boundlab.models.tabular.pictures import PictureReader
from study.data.limits import LONGEST_LINE, check_size
from study.data.options import FileOptions, encoding_of
from study.data.photos import holds_images

_CHUNK = 2**22
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".npy", ".zip", ".bz2", ".xz")
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx", ".npz": "npz"}
_FORMATS |= dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl")
_BEARS_ON = {"sheet": ["xlsx"], "header": ["xlsx", "delimited"], "lines": ["xlsx", "delimited"]}
SUFFIXES = (*_FORMATS, ".arff", ".csv", ".tsv", ".txt", ".data", ".dat", ".gz", *_OTHER_FORMATS)
"""A source that ends in one of these is a file, not a name."""

_FORMATS_ADVICE = "CSV, TSV, JSON Lines, Parquet, xlsx, ARFF or npz. Save it in one of those formats."


class File:
    """One file of the user's. With `whole`, it is to be held in memory, and so must keep to the limits.

    `notes` gathers what its readers assume.
    """

    def __init__(self, path: Path, options: FileOptions | None = None, *, whole: bool = True) -> None:
        self.path, self.options, self.whole = path, options or FileOptions(), whole
        self.notes: dict[str, str] = {}
        self._piped: bytes | None = None
        for name in self.options.stated:
            if self.format not in _BEARS_ON.get(name, [self.format]):
                raise InputError(
                    f"--{name} has no bearing on {self}, which is {self.format}. Drop the option."
                )

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open it, unzipped. A failure to read it becomes an InputError."""
        try:
            if self._piped is None and not self.path.is_file():
                self._piped = self.path.read_bytes()
            with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as raw:
                zipped = raw.read(2) == b"\x1f\x8b"
                raw.seek(0)
                stream: Any = gzip.GzipFile(fileobj=raw) if zipped else raw
                yield stream
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"cannot read {self}: {reason}. Check the path, and that the file is whole."
            ) from None

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Open it as text, with any kind of line end."""
        with self.binary() as stream:
            try:
                yield io.TextIOWrapper(stream, {"utf-8": "utf-8-sig"}.get(self.encoding, self.encoding))
            except UnicodeError as error:
                raise InputError(
                    f"{self} is not {self.encoding} text throughout: "
                    f"{getattr(error, 'reason', error)}. Name its encoding with --encoding, such as cp1252."
                ) from None

    @cached_property
    def encoding(self) -> str:
        """The codec of its text."""
        if self.options.encoding:
            return codecs.lookup(self.options.encoding).name
        found = encoding_of(self._survey[0])
        if not found.startswith("utf"):
            line = next((line for line in self._survey[0].splitlines() if not line.isascii()), b"")
            self.notes["encoding"] = (
                f"The file is not UTF-8 throughout, and was read as {found}, as in "
                f"{shown(line.decode(found))}. If that is garbled, name its encoding with --encoding."
            )
        return codecs.lookup(found).name

    @cached_property
    def pictures(self) -> PictureReader:
        """Reads the images that it names, whose paths start beside it or else in the working folder."""
        is_folder = os.path.isdir(self.path)  # noqa: PTH112
        return PictureReader([self.path if is_folder else self.path.parent, Path()])

    @property
    def lines(self) -> int:
        """About how many lines of text it has."""
        return self._survey[1]

    @cached_property
    def format(self) -> str:
        """Return parquet, images, xlsx, npz, arff, jsonl or delimited. Its content counts before its name."""
        if os.path.isdir(self.path) and any(self.path.rglob("*.parquet")):  # noqa: PTH112 (long names raise)
            return "parquet"
        if os.path.exists(self.path) and holds_images(self.path):  # noqa: PTH110
            return "images"
        with self.binary() as stream:
            head = stream.read(2**16)
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        if head.startswith(b"PAR1") or _FORMATS.get(suffix) == "parquet":
            return "parquet"
        if head.startswith(b"PK\x03\x04"):
            if b".npy" in head[:400]:
                return "npz"
            if _FORMATS.get(suffix) == "xlsx" or b"xl/" in head:
                return "xlsx"
        elif head.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{self} is an old or a locked workbook. Save it as xlsx, with no password.")
        elif suffix not in _OTHER_FORMATS and suffix != ".npz":
            lines = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").lower().splitlines()
            first = next((line.strip() for line in lines if line.strip()[:1] not in (b"", b"%")), b"")
            if _FORMATS.get(suffix) == "jsonl" or first.replace(b" ", b"").startswith(b'{"'):
                return "jsonl"
            return "arff" if suffix == ".arff" or first.startswith(b"@relation") else "delimited"
        raise InputError(f"{self} is not {_FORMATS_ADVICE}")

    @cached_property
    def _survey(self) -> tuple[bytes, int]:
        """Return the first chunk that is not ASCII, or else the file's start, and the number of lines."""
        sample, lines, size, unbroken = b"", 0, 0, 0
        with self.binary() as stream:
            while chunk := stream.read(_CHUNK):
                if sample.isascii() and not (sample and chunk.isascii()):
                    sample = chunk[:1000] if chunk.isascii() else chunk + _rest_of_line(stream, chunk)
                ends = line_ends(chunk) or chunk.count(b"\r")
                lines, size, unbroken = lines + ends, size + len(chunk), 0 if ends else unbroken + len(chunk)
                if unbroken > LONGEST_LINE:
                    raise InputError(f"{self} has a line of over {LONGEST_LINE:,} bytes, which is the limit.")
                if self.whole:
                    check_size(self, lines - 1, unpacked=size)
        return sample, lines


def line_ends(content: bytes) -> int:
    """Count the line feeds, several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


def _rest_of_line(stream: IO[bytes], chunk: bytes) -> bytes:
    """Complete a chunk's last character. Text with NUL bytes has characters of a fixed width."""
    return b"" if b"\0" in chunk else stream.readline(_CHUNK)
