"""Study files: reading one, and expanding it into the settings of its runs."""

import inspect
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from boundlab.models.errors import InputError, unknown
from boundlab.models.files import check_version, path_of
from boundlab.models.sampler import Range
from study.code.reference import Code
from study.config.arguments import calls, range_of, takes
from study.config.grids import MOST_RUNS, Grid, every_point, listed, random_points, ranges_in, size
from study.config.yaml_file import read_yaml
from study.data.catalogue import Entry
from study.data.options import FileOptions
from study.families import Family
from study.families.registry import find_family
from study.families.settings import Pinned, Settings, explain

FORMAT = 1
BUILT_IN = Path(__file__).parents[1] / "studies"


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


class StudyFile(Layers, FileOptions):
    """A study file as written. docs/reference/study-files.md describes it."""

    format: int = Field(FORMAT, ge=1)
    name: str
    title: str = ""
    family: str = "pnn"
    report: str = ""
    metrics: str | None = None
    target: str | None = None
    independent: StrictBool | list[str] = False
    datasets: dict[str, Entry] = {}
    inherit: Inherit | None = None
    companions: list[str] = []
    scales: dict[Literal["smoke", "laptop", "paper"], Layers] = {}


_KEYS = [*StudyFile.model_fields, *Entry.model_fields, *Inherit.model_fields]


@dataclass(frozen=True)
class Study:
    """A study file at one scale, with the command line's overrides.

    Attributes:
        samples: How many points to draw for each seed, or None for every combination.
        pool: Whether to draw only if there are ranges.
    """

    file: StudyFile
    path: Path
    scale: str = "paper"
    overrides: Grid = field(default_factory=dict)
    commands: Mapping[str, str] = field(default_factory=dict)  # by data set, for the record
    samples: int | None = None
    pool: bool = False
    _code: dict[str, Code] = field(default_factory=dict)  # read once, so that it travels with the study
    _texts: dict[tuple[str, str], str] = field(default_factory=dict)  # likewise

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
        if self.metrics:
            function = self.metrics.load()
            with self.metrics.blamed("does not work as f(run)"):
                inspect.signature(function).bind({})

    @property
    def name(self) -> str:
        """The study's name, which is also its MLflow experiment's."""
        return self.file.name

    @property
    def label(self) -> str:
        """Its name, with its scale if it has several."""
        return f"{self.name} at {self.scale} scale" if self.file.scales.keys() - {"paper"} else self.name

    @property
    def family_name(self) -> str:
        """What `find_family` finds its family by, on any machine."""
        return self._read(self.file.family)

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
    def metrics(self) -> Code | None:
        """The function behind the user's own metrics."""
        return self._read_code(self.file.metrics) if self.file.metrics else None

    @property
    def code_keys(self) -> list[str]:
        """The hashes of all the user's code, and of any other content, that it names."""
        named = (*self._code.values(), *self._texts.values())
        return sorted(each.key for each in named if isinstance(each, Code | Pinned))

    @property
    def grids(self) -> list[Grid]:
        """Each layer of settings at this scale, with the overrides."""
        layers = [(at.grid, *at.per_data.values(), *(at.cases or [])) for at in (self.file, self.scaled)]
        return [_without_only(grid) | self.overrides for grids in layers for grid in grids]

    @property
    def ranges(self) -> set[str]:
        """The settings that are drawn from a range at this scale."""
        dotted = {k for grid in self.grids for k in grid if "." in k and dict in map(type, listed(grid[k]))}
        return dotted.union(*(ranges_in(self._typed(grid, self.name)) for grid in self.grids))

    def knows(self, key: str) -> bool:
        """Say whether it has a setting, or code that takes an argument such as `objective.beta`."""
        setting, _, name = key.partition(".")
        if not (name and setting in self.family.settings.model_fields):
            return key in self.family.settings.model_fields
        named = [self._typed({setting: g[setting]}, self.name)[setting] for g in self.grids if setting in g]
        return any(isinstance(code, Code) and takes(code, name) for codes in named for code in codes)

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
        return list(self.cases(dataset, inherited))

    def cases(self, dataset: str, inherited: Grid | None = None) -> dict[Settings, int]:
        """Return those runs, each with the number of the case that it comes from."""
        base: Grid = {}
        for layers in (self.file, self.scaled):
            base |= layers.grid | layers.per_data.get(dataset, {})
        base |= inherited or {}
        cases = self.scaled.cases or self.file.cases or [{}]
        grids = [
            base | _without_only(case) | self.overrides
            for case in cases
            if dataset in listed(case.get("only", dataset))
        ]
        if not grids:
            raise InputError(f"{self.path}: no case applies to {dataset}. Add one, or drop an `only`.")
        grids = [self._typed(grid, self.name) for grid in grids]
        ranged = any(map(ranges_in, grids))
        if ranged and not self.samples:
            raise InputError(
                f"{self.path} has a range, which a grid cannot list. Use --search 'random', "
                "'optuna' or 'halving'."
            )
        if self.samples and (ranged or not self.pool):
            return self._drawn(grids, self.samples, ranged=ranged)
        if (count := sum(map(size, grids))) > MOST_RUNS:
            raise InputError(
                f"the grid has {count:,} runs, and the limit is {MOST_RUNS:,}. List fewer values."
            )
        runs: dict[Settings, int] = {}
        parse = self.family.settings.parse
        for case, point in every_point(grids):
            runs.setdefault(parse(point, self.name).canonical(), case)
        return runs

    def _drawn(self, grids: list[Grid], count: int, *, ranged: bool) -> dict[Settings, int]:
        """Draw distinct points, and repeat each with every seed. More of them begin with the same ones."""
        parse, points = self.family.settings.parse, dict[Settings, int]()
        unseeded = [{key: values for key, values in grid.items() if key != "seed"} for grid in grids]
        tries = 50 * (count if ranged else min(count, sum(map(size, unseeded)))) + 1000
        for case, point in itertools.islice(random_points(unseeded), tries):
            points.setdefault(parse(point, self.name).canonical(), case)
            if len(points) == count:
                break
        return {
            parse(dict(point) | {"seed": seed}, self.name): case
            for point, case in points.items()
            for seed in grids[case].get("seed", [0])
        }

    def _check(self, grid: Grid, source: str) -> None:
        """Refuse each bad key and value by itself, before any data is read."""
        settings = self.family.settings
        for key, values in grid.items():
            setting, _, name = str(key).partition(".")
            if setting not in settings.model_fields or (name and not settings.takes_code(setting)):
                raise InputError(f"{source}: {unknown('key', key, settings.model_fields)}")
            if name and not self.knows(key) and (key in self.overrides or setting not in self.overrides):
                raise InputError(f"{source}: no {setting} of this study takes {name!r}. Check its name.")
            if not listed(values):
                raise InputError(f"{source}: {key} has no values. List at least one.")
        for key, values in self._typed(grid, source).items():
            for value in values:
                for end in (value.low, value.high) if isinstance(value, Range) else (value,):
                    settings.check_value(key, end, source)

    def _typed(self, grid: Grid, source: str) -> Grid:
        """Return each setting's list of values, with its ranges and the user's code read."""
        return {
            key: [each for value in listed(values) for each in self._values(key, value, grid, source)]
            for key, values in grid.items()
            if "." not in key
        }

    def _values(self, key: str, value: Any, grid: Grid, source: str) -> list[Any]:
        settings, arguments = self.family.settings, {}
        if settings.takes_code(key):
            if isinstance(value, dict) and "use" in value:
                arguments = {name: each for name, each in value.items() if name != "use"}
                value = value["use"]
            if isinstance(value, str) and isinstance(value := self._read(value), Code):
                dotted = {k.partition(".")[2]: each for k, each in grid.items() if k.startswith(f"{key}.")}
                return calls(value, arguments | {n: v for n, v in dotted.items() if takes(value, n)}, source)
            if arguments:
                raise InputError(f"{source}: the {key} {value!r} takes no arguments. Only your own does.")
        if not isinstance(value, dict):
            return [self._resolved(key, value, source) if type(value) is str else value]
        kinds = {kind := settings.model_fields[key].annotation, *get_args(kind)}
        if key == "seed" or not {int, float} & kinds:
            own = ", or name your code under `use`" if settings.takes_code(key) else ""
            raise InputError(f"{source}: {key} cannot be a range. List its values{own}.")
        return [range_of(key, value, source, whole=int in kinds)]

    def _resolved(self, key: str, text: str, source: str) -> str:
        if (key, text) not in self._texts:
            try:
                self._texts[key, text] = self.family.resolve(key, text, self.path.parent)
            except InputError as error:
                raise InputError(f"{source}: {error}") from None
        return self._texts[key, text]

    def _read(self, text: str) -> str:
        return self._read_code(text) if ":" in text or text.endswith(".py") else text

    def _read_code(self, text: str) -> Code:
        if isinstance(text, Code):  # inherited, from a study in another folder perhaps
            return text
        if text not in self._code:
            self._code[text] = Code.read(text, self.path.parent)
        return self._code[text]


def built_in_studies() -> list[str]:
    """Name the studies that come with Boundlab."""
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def read_study_file(name_or_path: str) -> tuple[StudyFile, Path]:
    """Read a built-in study, or the YAML file at a path."""
    built_in = name_or_path in built_in_studies()
    path = BUILT_IN / f"{name_or_path}.yaml" if built_in else path_of(name_or_path)
    try:
        content = read_yaml(path)
    except (FileNotFoundError, IsADirectoryError):
        complaint = unknown("study", name_or_path, built_in_studies())
        raise InputError(f"{complaint} Or give the path of a YAML file.") from None
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None
    return parse_study(content, path), path


def parse_study(content: Any, path: Path) -> StudyFile:
    """Validate what the file at `path` holds, or would hold."""
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a study: it must map keys such as `data` and `grid` to values.")
    if isinstance(content.get("format"), int):
        check_version(path, content["format"], FORMAT)
    try:
        file = StudyFile.model_validate({"name": re.sub(r"[^\w.-]+", "-", path.stem), **content})
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, _KEYS)}") from None
    check_name(file.name, str(path))
    return file


def check_name(name: str, source: str) -> None:
    """Refuse what cannot name a study."""
    if not re.fullmatch(r"\w[\w.-]{0,79}", name):
        raise InputError(
            f"{source}: the name {name!r} will name files. Use letters, digits, '.', '-' and '_'."
        )


def _without_only(case: Mapping[str, Any]) -> Grid:
    return {key: values for key, values in case.items() if key != "only"}
