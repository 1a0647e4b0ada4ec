"""What every kind of bundle has: a description of its table, findings, and one error for bad content."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from boundlab.models.bundle import Bundle, BundleError
from boundlab.models.tabular.fingerprint import json_labels
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.splits import Positions
from study.data.blocks import KEPT, read_blocks
from study.data.dataset import Dataset
from study.data.options import FileOptions
from study.errors import InputError


@dataclass
class Findings:
    """What a verification found, as clauses."""

    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def check(self, claim: str, *objections: str | bool | None) -> bool:
        """Record the claim as passed, or else the objections that are texts. Say whether it passed."""
        reasons = [objection for objection in objections if isinstance(objection, str)]
        (self.failed if reasons else self.passed).extend(reasons or [claim])
        return not reasons


@dataclass(frozen=True)
class Request:
    """How to read a file of new rows, and what to print beside each prediction."""

    options: FileOptions = field(default_factory=FileOptions)
    keep: Sequence[str] = ()
    probabilities: bool = False
    warn: Callable[[str], object] = lambda warning: None

    def answers(
        self,
        bundle: Bundle,
        path: Path,
        preprocessing: Preprocessing,
        answer: Callable[[pd.DataFrame, int], pd.DataFrame],
    ) -> Iterator[pd.DataFrame]:
        """Yield the kept columns and the `answer` for each block, which is told the block's number."""
        with decoding():
            data = bundle["data.json"]
            position, shape = data["target_position"], data["image_shape"] and tuple(data["image_shape"])
        keep = list(dict.fromkeys(self.keep))
        given = {"options": self.options, "keep": keep, "warn": self.warn}
        blocks = read_blocks(path, preprocessing, target_position=position, image_shape=shape, **given)  # type: ignore[arg-type]
        for place, block in enumerate(blocks):
            answers = answer(block, place).set_axis(block.index)
            if clashes := [name for name in keep if name in answers]:
                raise InputError(f"--keep {clashes[0]}: the output has a column of that name. Rename yours.")
            yield pd.concat([block[[KEPT + name for name in keep]].set_axis(keep, axis=1), answers], axis=1)


def describe_data(dataset: Dataset) -> dict[str, Any]:
    """Say which table a bundle is about, and how to read it again."""
    target = {"target": dataset.target.name, "target_position": dataset.target_position}
    return (
        asdict(dataset.description)
        | target
        | {"options": dataset.options.stated, "notes": list(dataset.notes)}
    )


def labels_of(dataset: Dataset) -> tuple[Positions, list[Any]]:
    """Return each row's class number, and the labels in that order as the user wrote them."""
    numbers, classes = pd.factorize(dataset.target.to_numpy(), sort=True)
    return numbers, json_labels(classes)


def describe_classes(dataset: Dataset) -> dict[str, Any]:
    """Say which table a classifier's bundle is about."""
    return describe_data(dataset) | {"labels": labels_of(dataset)[1]}


def check_labels(listed: list[Any], classes: list[Any], findings: Findings) -> bool:
    """Check a bundle's labels against its table's. Parquet's 7 is CSV's 007."""
    stated, found = (
        [str(int(x)) if isinstance(x, str) and x.isdecimal() else str(x).removesuffix(".0") for x in each]
        for each in (listed, classes)
    )
    return findings.check(
        f"its {len(classes):,} labels are the table's, in order",
        stated == found or f"data.json lists the labels {listed[:20]}, but the table has {classes[:20]}",
    )


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever malformed content makes go wrong into a BundleError."""
    try:
        yield
    except (BundleError, InputError):
        raise
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise BundleError(f"its content is malformed: {reason}") from None
