"""What a user may say about a file, to overrule the reader's guesses."""

import codecs
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError, field_validator

from boundlab.models.errors import InputError, unknown


class FileOptions(BaseModel):
    """The options of every command that reads a table. docs/reference/data.md describes them."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    drop: list[str] = []
    types: dict[str, str] = {}
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    header: NonNegativeInt | None = None
    lines: str | None = None

    @field_validator("drop", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("types")
    @classmethod
    def _known_types(cls, types: dict[str, str]) -> dict[str, str]:
        for kind in types.values():
            from boundlab.models.tabular.encoders.base import encoder_kinds  # late, since it brings pandas

            known = encoder_kinds().keys() - {"gaps", "features"}
            if kind not in known and not re.fullmatch("date:(.*%.*|(day|month)-first)", kind):
                raise ValueError(unknown("type", kind, [*known, "date:FORMAT"]))
        return types

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(codecs.lookup(name or "utf-8").name)
        except LookupError:
            raise ValueError(
                unknown("encoding", name, ["utf-8", "utf-16", "cp1250", "cp1251", "cp1252"])
            ) from None
        return name

    @field_validator("lines")
    @classmethod
    def _a_span(cls, lines: str | None) -> str | None:
        if lines is not None and not re.fullmatch("[1-9][0-9]{0,11}-[0-9]{0,12}", lines):
            raise ValueError(f"{lines!r} is not allowed. Write FIRST-LAST, as in 3-120 or 3-.")
        return lines

    @property
    def mark(self) -> str | None:
        """The decimal mark."""
        return self.decimal and {"point": ".", "comma": ","}[self.decimal]

    @property
    def span(self) -> tuple[int, int] | None:
        """The first and the last line that hold rows."""
        first, _, last = (self.lines or "").partition("-")
        return (int(first), int(last or 2**62)) if first else None

    @property
    def stated(self) -> dict[str, Any]:
        """The options that were given."""
        return self.model_dump(include={*FileOptions.model_fields}, exclude_defaults=True)

    def over(self, other: "FileOptions") -> "FileOptions":
        """Add these options to others. Where both say something, these win."""
        both = {"drop": list(dict.fromkeys([*other.drop, *self.drop])), "types": other.types | self.types}
        return FileOptions(**other.stated | self.stated | both)

    def flags(self) -> list[str]:
        """Return them as a command line gives them."""
        rest = self.stated
        drops = [f"--drop={name}" for name in rest.pop("drop", [])]
        types = [f"--type={name}={kind}" for name, kind in rest.pop("types", {}).items()]
        return [*drops, *types, *(f"--{key}={value}" for key, value in rest.items())]

    @classmethod
    def of_flags(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """Undo `flags`, given each one's name and value."""
        given: dict[str, Any] = {"drop": [], "types": {}}
        for name, value in pairs:
            if name == "--drop":
                given["drop"].append(value)
            elif name == "--type":
                column, equals, kind = value.rpartition("=")
                if not equals:
                    raise InputError(
                        f"--type {value!r} is incomplete. Write COLUMN=TYPE, as in zip=category."
                    )
                if given["types"].setdefault(column, kind) != kind:
                    raise InputError(f"--type gives {column!r} two types. Choose one.")
            else:
                given[name.removeprefix("--")] = value
        return cls.of(given)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Validate them, or raise InputError."""
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]).replace("types", "type")
            raise InputError(f"--{name}: {first['msg'].removeprefix('Value error, ')}") from None


def encoding_of(sample: bytes) -> str:
    """Return the first codec that reads some text: the form of Unicode that it opens in, or Windows-1252.

    The letters are no guide: a short sample passes for almost any code page. utf-8 leaves a BOM in.
    """
    for codec in (json.detect_encoding(sample).removesuffix("-sig"), "cp1252"):
        with suppress(UnicodeError):
            codecs.getincrementaldecoder(codec)().decode(sample, final=codec == "utf-8")
            return codec
    return "latin-1"
