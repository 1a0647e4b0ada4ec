"""The settings of one run: frozen, validated, and hashed in a way that later releases keep."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from boundlab.models.errors import InputError, unknown
from study.code.reference import Code


class Pinned(str):
    """A name that stands for content which may change, such as a folder of weights. Its `key` does not."""

    key: str
    content: Any


def name_or_code(*names: str) -> PlainValidator:
    """Return the validator of a setting that is one of these names, or the user's code."""

    def validate(value: Any) -> str:
        if isinstance(value, Code) or value in names:
            return value
        raise ValueError(f"{unknown('name', value, names)} Or write FILE.py:NAME")

    return PlainValidator(validate)


class Settings(BaseModel):
    """The base of each family's settings.

    A default never changes once released: keys leave defaults out, so that adding a setting keeps them all.

    >>> class Mine(Settings):
    ...     depth: int = 2
    >>> Mine(depth=3).changed(["seed", "depth"])
    {'depth': 3}
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(0, ge=0, lt=2**32)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_booleans_as_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("it cannot be true or false")
        return value

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str) -> Self:
        """Validate values from a study file or the command line, which `source` names."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise InputError(f"{source}: {explain(error, cls.model_fields)}") from None

    @classmethod
    def check_value(cls, key: str, value: Any, source: str) -> None:
        """Refuse a value that is wrong whatever the other settings are."""
        try:
            cls(**{key: value})
        except ValidationError as error:
            if error.errors()[0]["loc"][:1] == (key,):
                raise InputError(f"{source}: {explain(error, cls.model_fields)}") from None

    @classmethod
    def takes_code(cls, key: str) -> bool:
        """Say whether a setting may be FILE.py:NAME."""
        return any(isinstance(part, PlainValidator) for part in cls.model_fields[key].metadata)

    def canonical(self) -> Self:
        """Reset the settings that have no effect, so that runs which would be identical are one run."""
        fields = type(self).model_fields
        return self.model_copy(update={name: fields[name].default for name in self.idle(vars(self))})

    @property
    def code(self) -> dict[str, Code]:
        """The settings that are the user's code."""
        return {name: value for name, value in self if isinstance(value, Code)}

    def columns(self) -> dict[str, Any]:
        """Return the settings as they are recorded, with the code's arguments as `objective.beta`."""
        columns = self.model_dump()
        for key, code in self.code.items():
            columns |= {key: str(code)} | {f"{key}.{name}": value for name, value in code.arguments.items()}
        return columns

    @classmethod
    def lacking(cls, values: Mapping[str, Any]) -> tuple[str, ...]:
        """Name the settings of which a run with these values has none, so that tables leave them empty."""
        return ()

    @classmethod
    def idle(cls, values: Mapping[str, Any]) -> tuple[str, ...]:
        """Name the settings that have no effect on a run with these values: those that it lacks, at least."""
        return cls.lacking(values)

    def changed(self, names: Iterable[str]) -> dict[str, Any]:
        """Return those of the named settings that are not at their defaults."""
        fields = type(self).model_fields
        return {
            name: key_of(value) for name in names if (value := getattr(self, name)) != fields[name].default
        }


def explain(error: ValidationError, known: Iterable[str]) -> str:
    """Word the first of pydantic's complaints for a user."""
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    where = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return unknown("key", problem["loc"][-1], known)
    if problem["type"] == "missing":
        return f"the key {where!r} is missing. Add it."
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{where} = {problem['input']!r} is not allowed: {reason}." if where else f"{reason}."


def key_of(value: Any) -> Any:
    """Return what stands for a value in a key. For the user's code that is its content, not its path."""
    if isinstance(value, Pinned):
        return f"content {value.key}"
    if not isinstance(value, Code):
        return value
    return [f"code {value.key}", value.arguments] if value.arguments else f"code {value.key}"


def digest(*parts: Any) -> str:
    """Return a stable key for plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
