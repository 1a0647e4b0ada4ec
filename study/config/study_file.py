"""Study files: reading one, and expanding it into the settings of its runs."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from study.code.reference import Code
from study.data.catalogue import Entry
from study.errors import InputError, check_version, unknown
from study.families import Family
from study.families.registry import find_family
from study.families.settings import Settings, explain

FORMAT = 1
BUILT_IN = Path(__file__).parents[1] / "studies"
_MOST_RUNS = 1_000_000  # on one data set

Grid = dict[str, Any]
"""Settings by name, each with one value or a list of them."""


class Layers(BaseModel):
    """The parts of a study that a scale may change."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    data: list[str] | None = Field(None, min_length=1)
    grid: Grid = {}
    per_data: dict[str, Grid] = {}
    cases: list[Grid] | None = Field(None, min_length=1)
    note: str = ""


class Inherit(BaseModel):
    """Take `keys` from the best run of `study` on each data set, among the runs that match `where`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    study: str
    keys: list[str] = Field(min_length=1)
    where: dict[str, Any] = {}


class StudyFile(Layers):
    """A study file as written. docs/studies.md describes it."""

    format: int = Field(FORMAT, ge=1)
    name: str
    title: str = ""
    family: str = "pnn"
    report: str = ""
    datasets: dict[str, Entry] = {}
    inherit: Inherit | None = None
    companions: list[str] = []
    scales: dict[Literal["smoke", "laptop", "paper"], Layers] = {}


_KEYS = [*StudyFile.model_fields, *Entry.model_fields, *Inherit.model_fields]


@dataclass(frozen=True)
class Study:
    """A study file at one scale, with the command line's overrides."""

    file: StudyFile
    path: Path
    scale: str = "paper"
    overrides: Grid = field(default_factory=dict)
    commands: Mapping[str, str] = field(default_factory=dict)  # by data set, for the record

    def __post_init__(self) -> None:
        if self.scale != "paper" and self.scale not in self.file.scales:
            raise InputError(
                f"{self.path} has no {self.scale} scale. Add one under `scales`, or drop --scale."
            )
        self._check(self.overrides, "--set")
        for layers in (self.file, *self.file.scales.values()):
            cases = [_without_only(case) for case in layers.cases or []]
            for grid in (layers.grid, *layers.per_data.values(), *cases):
                self._check(grid, str(self.path))

    @property
    def name(self) -> str:
        """The study's name, which is also its MLflow experiment's."""
        return self.file.name

    @cached_property
    def family_name(self) -> str:
        """What `find_family` finds its family by, on any machine."""
        name = self.file.family
        return Code.read(name, self.path.parent) if ":" in name else name

    @property
    def family(self) -> Family:
        """The family of its models."""
        try:
            family = find_family(self.family_name)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        if not (family.stages and any(metric.role == "ranks" for metric in family.metrics)):
            raise InputError(
                f"{self.path}: the family {self.file.family} needs stages, and a metric that ranks."
            )
        return family

    @property
    def scaled(self) -> Layers:
        """What this scale changes."""
        return next((layers for name, layers in self.file.scales.items() if name == self.scale), Layers())

    @property
    def data(self) -> list[str]:
        """The data sets to use where the command line names none."""
        return self.scaled.data or self.file.data or []

    def expand(self, dataset: str, inherited: Grid | None = None) -> list[Settings]:
        """Return the distinct runs on one data set, given the settings that it inherits there."""
        base: Grid = {}
        for layers in (self.file, self.scaled):
            base |= layers.grid | layers.per_data.get(dataset, {})
        base |= inherited or {}
        cases = self.scaled.cases or self.file.cases or [{}]
        grids = [
            base | _without_only(case) | self.overrides
            for case in cases
            if dataset in _values(case.get("only", dataset))
        ]
        if not grids:
            raise InputError(f"{self.path}: no case applies to {dataset}. Add one, or drop an `only`.")
        count = sum(math.prod(len(_values(values)) for values in grid.values()) for grid in grids)
        if count > _MOST_RUNS:
            raise InputError(
                f"the grid has {count:,} runs, and the limit is {_MOST_RUNS:,}. List fewer values."
            )
        parse = self.family.settings.parse
        points = (
            parse(dict(zip(grid, point, strict=True)), self.name).canonical()
            for grid in grids
            for point in itertools.product(*map(_values, grid.values()))
        )
        return list(dict.fromkeys(points))

    def _check(self, grid: Grid, source: str) -> None:
        """Refuse each bad key and value by itself, before any data is read."""
        settings = self.family.settings
        for key, values in grid.items():
            if key not in settings.model_fields:
                raise InputError(f"{source}: {unknown('key', key, settings.model_fields)}")
            if not _values(values):
                raise InputError(f"{source}: {key} has no values. List at least one.")
            for value in _values(values):
                settings.check_value(key, value, source)


def built_in_studies() -> list[str]:
    """Name the studies that come with Boundlab."""
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def read_study_file(name_or_path: str) -> tuple[StudyFile, Path]:
    """Read a built-in study, or the YAML file at a path."""
    built_in = name_or_path in built_in_studies()
    path = BUILT_IN / f"{name_or_path}.yaml" if built_in else Path(name_or_path)
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except (FileNotFoundError, IsADirectoryError):
        complaint = unknown("study", name_or_path, built_in_studies())
        raise InputError(f"{complaint} Or give the path of a YAML file.") from None
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None
    except yaml.reader.ReaderError:
        raise InputError(f"{path} is not UTF-8 text. Save it again with that encoding.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML. Correct it and run again:\n{error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a study: it must map keys such as `data` and `grid` to values.")
    if isinstance(content.get("format"), int):
        check_version(path, content["format"], FORMAT)
    try:
        file = StudyFile.model_validate({"name": re.sub(r"[^\w.-]+", "-", path.stem), **content})
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, _KEYS)}") from None
    if not re.fullmatch(r"\w[\w.-]{0,79}", file.name):
        raise InputError(
            f"{path}: the name {file.name!r} will name files. Use letters, digits, '.', '-' and '_'."
        )
    return file, path


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, whose first value YAML would drop without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"the key {key.value!r} appears twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _values(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values]


def _without_only(case: Mapping[str, Any]) -> Grid:
    return {key: values for key, values in case.items() if key != "only"}
