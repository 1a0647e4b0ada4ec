"""A file's bytes and text, whatever its compression and encoding. It can be read more than once."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from study.data.limits import check_size
from study.errors import InputError

_CHUNK = 2**22
_LONGEST_LINE = 16  # chunks
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".json", ".jsonl", ".npy", ".zip", ".bz2", ".xz")
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx", ".npz": "npz"}
SUFFIXES = (*_FORMATS, ".arff", ".csv", ".tsv", ".txt", ".gz", *_OTHER_FORMATS)
"""A source that ends in one of these is a file, not a name."""

_FORMATS_ADVICE = "CSV, TSV, Parquet, xlsx, ARFF or npz. Save it in one of those formats."


class File:
    """One file of the user's. With `whole`, it is to be held in memory, and so must keep to the limits."""

    def __init__(self, path: Path, *, whole: bool = True) -> None:
        self.path, self.whole = path, whole
        self._piped: bytes | None = None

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
        encoding, _ = self._survey
        with self.binary() as stream:
            yield io.TextIOWrapper(stream, encoding)

    @property
    def lines(self) -> int:
        """About how many lines of text it has."""
        return self._survey[1]

    @cached_property
    def format(self) -> str:
        """Return parquet, xlsx, npz, arff or delimited, going by its content before its name."""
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
            return "arff" if suffix == ".arff" or first.startswith(b"@relation") else "delimited"
        raise InputError(f"{self} is not {_FORMATS_ADVICE}")

    @cached_property
    def _survey(self) -> tuple[str, int]:
        with self.binary() as stream:
            head = stream.read(200)
        if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
            encodings = ["utf-32"]
        elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encodings = ["utf-16"]
        elif head.count(0) > len(head) / 10:
            encodings = ["utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"]
        else:
            encodings = ["utf-8-sig", "cp1252", "latin-1"]
        for encoding in encodings:
            if (lines := self._count_lines(encoding)) is not None:
                return encoding, lines
        raise InputError(
            f"{self} has NUL bytes or no line ends, so it is not text, nor any of {_FORMATS_ADVICE}"
        )

    def _count_lines(self, encoding: str) -> int | None:
        """Return None if it is not text in this encoding. One odd byte may come last, so all are read."""
        decoder, lines, unbroken = codecs.getincrementaldecoder(encoding)(), 0, 0
        with self.binary() as stream:
            try:
                while chunk := stream.read(_CHUNK):
                    text = decoder.decode(chunk)
                    ends = text.count("\n") or text.count("\r")
                    lines, unbroken = lines + ends, 0 if ends else unbroken + 1
                    if "\0" in text or unbroken > _LONGEST_LINE:
                        return None
                    if self.whole:
                        check_size(self, lines - 1)
                decoder.decode(b"", final=True)
            except UnicodeError:
                return None
        return lines
