"""From a table to a model's inputs. Everything here is learnt, so it is fitted on prior rows alone."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from boundlab.models.errors import InputError
from boundlab.models.tabular import roles
from boundlab.models.tabular.encoders.base import Encoder, Input, Task, encoder_kinds
from boundlab.models.tabular.encoders.dates import Dates
from boundlab.models.tabular.encoders.images import Images
from boundlab.models.tabular.encoders.numbers import Gaps, Numbers
from boundlab.models.tabular.encoders.pretrained import Pretrained
from boundlab.models.tabular.frames import with_columns
from boundlab.models.tabular.pretrained.checkpoint import Checkpoint, named
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.schema import read_mixed
from boundlab.models.tabular.transformer import Transformer

_FORMAT = 6  # the first had no number
_LEAST_GAPS = 5  # from fewer rows, nothing can be learnt of what a gap means
_COMPONENTS = "Nearly copies of each other, so their principal components are used"


@dataclass(frozen=True)
class Preprocessing:
    """Turns rows into numbers, by an encoder for each kind of column.

    >>> table = pd.DataFrame({"age": [20, 40], "town": ["Ayr", "Ely"]})
    >>> Preprocessing.fit(table)(table).tolist()
    [[-1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]

    Attributes:
        layout: Every column that `fit` was given, in order, those left out too.
        findings: For each thing that the user should hear, the columns that it is about.
        transformer: The user's, if any. The encoders then take its output, and the images, which pass it by.
    """

    encoders: list[Encoder]
    layout: list[str] = field(default_factory=list)
    findings: dict[str, list[str]] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)
    transformer: Transformer | None = None

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        *,
        reading: Reading | None = None,
        classes: bool = False,
        pooled: bool = False,
        mark_missing: bool = True,
        keep_all: bool = False,
        as_given: bool = False,
        transformer: Any = None,
        labels: Any = None,
    ) -> Self:
        """Learn from `table`. `Task` explains `classes` and `pooled`.

        Args:
            mark_missing: Give a column that is often missing a further input, which says where.
            keep_all: Leave no column out and merge no categories, as for runs that stored no preprocessing.
            as_given: Make one input of each number or date, in the table's order.
            transformer: A scikit-learn transformer. A clone learns from these rows and their `labels`, and
                its output is encoded.
        """
        table, task = _named(table), Task(reading or Reading(), classes, pooled)
        task = replace(task, gaps=frozenset()) if keep_all else task
        found = roles.Roles.of(table, task, keep_all=keep_all or as_given)
        _check_named(task.reading, found.kinds, takes_text=classes and transformer is None)
        if transformer is not None:
            return cls._after(transformer, labels, found, task, mark_missing)
        kinds, encoders = encoder_kinds(), list[Encoder]()
        pairs = [(name, kinds[kind]) for name, kind in found.kinds.items()]
        if mark_missing and not (pooled or as_given):
            often = [name for name, count in found.gaps.items() if count >= _LEAST_GAPS]
            pairs += [(name, Gaps) for name in sorted(often, key=lambda name: found.kinds[name] == "date")]
        if not as_given:
            pairs.sort(key=lambda pair: pair[1].rank)
        for encoder, run in groupby(pairs, key=lambda pair: pair[1]):
            names = [name for name, _ in run]
            parts = [names] if encoder.joint else [[name] for name in names]
            encoders += [encoder.fit(found.table[part], task) for part in parts]
        if as_given:
            encoders = [e.model_copy(update={"cycles": []}) if isinstance(e, Dates) else e for e in encoders]
        return cls(encoders, list(table.columns), found.findings, task.reading)

    @classmethod
    def _after(
        cls, transformer: Any, labels: Any, found: roles.Roles, task: Task, mark_missing: bool
    ) -> Self:
        table = found.table
        given = roles.Roles.of(table, task, keep_all=True).kinds  # it may use text that never repeats
        hidden = [name for name in given if given[name] == "number" and name not in found.kinds]
        images = [Images.fit(table[[name]], task) for name in given if given[name] == "image"]
        hidden_or_images = dict.fromkeys([*hidden, *(each.columns[0] for each in images)], "left out")
        first = Transformer.fit(transformer, table, labels, given | hidden_or_images)
        then = cls.fit(first(table), mark_missing=mark_missing, keep_all=True)
        said = {"Left out, and given to preprocess as zeros, since it says nothing of a new row": hidden}
        return cls(
            [*then.encoders, *images], list(table.columns), said if hidden else {}, task.reading, first
        )

    @property
    def pretrained(self) -> dict[str, Pretrained]:
        """The encoders that use a pretrained network, by their columns."""
        return {e.columns[0]: e for e in self.encoders if isinstance(e, Pretrained) and e.checkpoint}

    @property
    def checkpoints(self) -> dict[str, Checkpoint]:
        """Their networks."""
        return {name: each.checkpoint for name, each in self.pretrained.items() if each.checkpoint}

    def with_checkpoints(self, new: Mapping[str, Checkpoint | None]) -> Self:
        """Give these columns other networks, or none."""
        changed = {id(self.pretrained[name]): {"checkpoint": checkpoint} for name, checkpoint in new.items()}
        encoders = [
            type(e)(**dict(e.model_dump(), **changed[id(e)])) if id(e) in changed else e
            for e in self.encoders
        ]
        return replace(self, encoders=encoders)

    def about_encoders(self) -> dict[str, Any]:
        """Return what a summary says of the pretrained networks, if there are any."""
        found = [{"column": name, **checkpoint.about()} for name, checkpoint in self.checkpoints.items()]
        return {"encoders": found} if found else {}

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """The shape of a row, if it is the pixels of one image and no more."""
        only = self.encoders[0]
        is_pixels = len(self.encoders) == 1 and isinstance(only, Images) and only.shape
        return tuple(only.shape) if is_pixels else None  # type: ignore[attr-defined]

    def with_components(self, table: pd.DataFrame) -> Self:
        """Use the numbers' principal components, where they are nearly copies of each other."""
        first, *others = self.encoders
        made = first.with_components(self._given(table)) if isinstance(first, Numbers) else None
        if made is None or not made.components:
            return self
        return replace(self, encoders=[made, *others], findings=self.findings | {_COMPONENTS: made.columns})

    def __call__(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Encode each row by itself: no row affects another."""
        table = self._given(table)
        parts = [encoder.encode(table) for encoder in self.encoders]
        return np.ascontiguousarray(np.concatenate(parts, axis=1, dtype=np.float32))

    def unscaled(self, table: pd.DataFrame) -> NDArray[np.float64]:
        """Encode the rows but leave the numbers as they are, for a model that standardises them itself."""
        table = self._given(table)
        return np.concatenate([each.unscaled(table) for each in self.encoders], axis=1, dtype=np.float64)

    def identity(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Return numbers by which each row is known again."""
        table = self._given(table)
        return np.concatenate([each.identity(table) for each in self.encoders], axis=1, dtype=np.float32)

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The kind of each column that a table must have."""
        used = {name: e.cells for e in self.encoders if not isinstance(e, Gaps) for name in e.columns}
        if self.transformer:
            used = self.transformer.kinds | {name: kind for name, kind in used.items() if kind == "image"}
        return {name: used[name] for name in self.layout or used if used.get(name, "left out") != "left out"}

    def kind(self, column: str) -> str:
        """Return number, category, text, date, another encoder's kind, or left out."""
        return self.kinds.get(column, "left out")

    def of_kind(self, kind: str) -> list[str]:
        """Name the columns of one kind."""
        return [name for name, each in self.kinds.items() if each == kind]

    @property
    def columns(self) -> list[str]:
        """The columns that a table must have."""
        return list(self.kinds)

    @cached_property
    def inputs(self) -> list[Input]:
        """What a row becomes."""
        return [each for encoder in self.encoders for each in encoder.inputs]

    @property
    def width(self) -> int:
        """The number of inputs."""
        return len(self.inputs)

    def spans(self, kind: str) -> list[list[int]]:
        """Return where the inputs of each encoder of one kind start and end."""
        ends = pairwise(accumulate((len(each.inputs) for each in self.encoders), initial=0))
        return [list(span) for span, each in zip(ends, self.encoders, strict=True) if each.kind == kind]

    @property
    def numbers(self) -> Numbers:
        """The encoder of the numbers with which the inputs begin."""
        first = self.encoders[0]
        return first if isinstance(first, Numbers) else Numbers(columns=[], centre=[], spread=[])

    def notes(self) -> list[str]:
        """Say what was left out, filled in or encoded."""
        return roles.sentences(self.findings)

    def left_out(self) -> list[str]:
        """Return those of the notes that are about what the model does not see."""
        return [note for note in self.notes() if note.startswith("Left out")]

    def to_json(self) -> dict[str, Any]:
        """Return everything as plain JSON. A transformer that cannot be stored raises InputError."""
        return {
            "format": _FORMAT,
            "encoders": [{"kind": encoder.kind, **encoder.model_dump()} for encoder in self.encoders],
            "layout": self.layout,
            "findings": self.findings,
            "reading": asdict(replace(self.reading, encoder=None)),  # the encoders say which were taken
            "transformer": self.transformer and self.transformer.to_json(),
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        """Read what `to_json` or an earlier release wrote. Anything else raises ValueError."""
        if not isinstance(content, Mapping) or content.get("format", 1) not in range(1, _FORMAT + 1):
            raise ValueError("the preprocessing is not in a format that this release of Boundlab knows")
        try:
            stored = dict(content) if content.get("format", 1) >= 5 else _upgraded(content)
            kinds = encoder_kinds()
            read = cls(
                [
                    kinds[each["kind"]].model_validate({key: each[key] for key in each.keys() - {"kind"}})
                    for each in stored["encoders"]
                ],
                TypeAdapter(list[str]).validate_python(stored["layout"]),
                TypeAdapter(dict[str, list[str]]).validate_python(stored["findings"]),
                TypeAdapter(Reading).validate_json(to_json(stored["reading"])),
                stored["transformer"] and Transformer.from_json(stored["transformer"]),
            )
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, [error.title, *first["loc"]]))
            raise ValueError(f"the preprocessing is damaged at {where}: {first['msg'].lower()}") from None
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"the preprocessing is damaged, or of a later release: {error!r}") from None
        used = [name for each in read.encoders if not isinstance(each, Gaps) for name in each.columns]
        marked = {name for each in read.encoders if isinstance(each, Gaps) for name in each.columns}
        if not used or len(set(used)) < len(used) or not marked <= set(used):
            raise ValueError("the preprocessing is damaged: its columns do not agree")
        return read

    def _given(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows as the encoders take them."""
        table = _named(table)
        mixed = [name for name, kind in self.reading.mixed.items() if self.kind(name) == kind]
        table = with_columns(table, {name: read_mixed(table[name], self.reading)[0] for name in mixed})
        if self.transformer is None:
            return table
        names = dict.fromkeys(name for encoder in self.encoders for name in encoder.columns)
        output = self.transformer(table).reindex(range(len(table)), columns=list(names))
        return with_columns(
            output, {name: table[name].set_axis(output.index) for name in self.of_kind("image")}
        )


def _check_named(reading: Reading, kinds: Mapping[str, str], *, takes_text: bool) -> None:
    """Refuse an encoder that the user names and no column would use."""
    for each in named(reading.encoder or "none"):
        if each.modality == "text" and not takes_text:
            raise InputError(
                f"{each.name} encodes text, which only `certify`'s own models use. Drop --encoder."
            )
        if each.modality not in kinds.values():
            wanted = "image files" if each.modality == "image" else "free text"
            raise InputError(f"{each.name} encodes {wanted}, and no column holds that. Drop --encoder.")


def _upgraded(old: Mapping[str, Any]) -> dict[str, Any]:
    """Restate formats 1 to 4, which had a key for each kind of column."""
    numbers = {key: old[key] for key in ("centre", "spread", "components") if key in old}
    by_value, dates, orders = old.get("by_value", False), [], dict[str, str]()
    for name, date in old.get("dates", {}).items():
        dates.append({"kind": "date", "columns": [name]} | {k: v for k, v in date.items() if k != "order"})
        orders |= {name: date["order"]} if date.get("order") else {}
    encoders = [
        {"kind": "number", "columns": old["numeric"], **numbers},
        *(
            {"kind": "category", "columns": [name], "categories": seen, "by_value": by_value}
            for name, seen in old["categories"].items()
        ),
        *dates,
        *({"kind": "gaps", "columns": [name]} for name in old.get("marked", [])),
        *({"kind": "text", "columns": [name], **words} for name, words in old.get("words", {}).items()),
    ]
    left_out = {
        "identifier": roles.IDENTIFIER,
        "numeric text": roles.NUMERIC_TEXT,
        "row number": roles.ROW_NUMBER,
        "empty": roles.EMPTY,
    }
    return {
        "encoders": encoders,
        "layout": old.get("layout", []),
        "findings": {
            left_out[key]: names for key, names in old.get("findings", {}).items() if key in left_out
        },
        "reading": {"orders": orders} | old.get("reading", {}),
        "transformer": None,
    }


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table if table.columns.inferred_type == "string" else table.rename(columns=str)
