"""Which rows have a target, and which of its values are one label. Whatever is dropped or merged is said."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boundlab.models.errors import listed
from boundlab.models.tabular.cells import EXPORTED_GAPS

_NO_LABEL = ["", "?", "n/a", "#n/a", "nan", "null", *EXPORTED_GAPS]
_CODE = "(?!(?:YES|TRUE|FALSE)$)[A-Z]{2,5}"
_SYNONYMS = dict.fromkeys(["y", "true", "t"], "yes") | dict.fromkeys(["n", "false", "f"], "no")


@dataclass(frozen=True)
class Labels:
    """The target of the rows that have one. `shown` is as the user wrote it, where `values` are numbers."""

    values: pd.Series
    shown: pd.Series
    warnings: list[str]


def read_labels(target: pd.Series, typed: pd.Series | None, *, classes: bool) -> Labels:
    """Read a target, given its cells as `typed` in a file of text.

    Among `classes`, 2.5 is not 2.50, and NA may be a code such as EMEA. Without that, the target is read as
    a quantity, which is also how the labels behind older bundles and runs were read.
    """
    typed = target if typed is None else typed.set_axis(target.index)
    # Classes are few, so each distinct cell is read once.
    codes, texts = pd.factorize(typed, use_na_sentinel=False)
    first = (
        np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        if len(texts) < 1000
        else np.arange(len(codes))
    )
    codes = codes if len(texts) < 1000 else first
    counts, index = np.bincount(codes), target.index
    target, typed = (each.iloc[first].reset_index(drop=True) for each in (target, typed))
    absent, warnings = _unlabelled(target, _CODE if classes else "[A-Z]{2}"), []
    if absent.any():
        words = sorted(set(typed[absent].dropna().astype("str").str.strip()) - {""})
        warnings.append(
            f"Left out {counts[absent].sum():,} rows with no target, so the result is about rows that have "
            "one."
            + (f" That counts {listed(words)} as no target: if that is a label, rename it." if words else "")
        )
    target, typed = target[~absent], typed[~absent]
    written = target.dtype.kind == "f" and typed.dtype.kind == "O"
    if classes and written and _loses_digits(target, typed):
        target, written = typed, False
    values = shown = _one_spelling(target, counts[~absent])
    if written and typed.str.len().nunique() == 1 and typed.str.fullmatch("[0-9]{2,15}").all():
        shown = typed if typed.str.startswith("0").any() else values  # the label 007 is not 7
    if classes and typed.dtype.kind == "O" and len(texts) < 10_000:
        pairs = pd.DataFrame({"label": values, "text": typed.astype("str").str.strip()}).drop_duplicates()
        if merged := _groups(zip(pairs["label"], pairs["text"], strict=True)):
            warnings.append(f"Spellings of one label were counted as one: {merged}.")
        if alike := _groups((_gist(str(label)), str(label)) for label in pairs["label"].unique()):
            warnings.append(
                f"These labels look alike, and are different classes as typed: {alike}. If they are one, "
                "spell them alike."
            )
    kept = ~absent.to_numpy()[codes]
    places, index = (np.cumsum(~absent.to_numpy()) - 1)[codes[kept]], index if kept.all() else index[kept]
    rows = pd.Series(values.array.take(places), index, name=values.name)
    return Labels(
        rows,
        rows if shown is values else pd.Series(shown.array.take(places), index, name=rows.name),
        warnings,
    )


def _unlabelled(target: pd.Series, code: str) -> pd.Series:
    """Find the gaps, and the words that programs write for one. NA beside other codes is a label."""
    if pd.api.types.is_numeric_dtype(target):
        return target.isna()
    texts = target.astype("str").str.strip()
    absent = target.isna() | texts.str.lower().isin(_NO_LABEL)
    others = texts[~absent & (texts != "NA")].unique()
    is_code = len(others) < 2 or sum(bool(re.fullmatch(code, label)) for label in others) > 1
    return absent if is_code else absent | (texts == "NA")


def _loses_digits(numbers: pd.Series, typed: pd.Series) -> bool:
    """Say whether reading labels as numbers would merge or change some. 1.0 is 1, as pandas writes it so."""
    texts = (
        pd.Series(typed.unique(), dtype="str").str.replace(r"^\+|[.,]0$", "", regex=True).drop_duplicates()
    )
    return len(texts) > numbers.nunique() or bool(texts.str.fullmatch("-?[0-9]{16,}").any())


def _one_spelling(target: pd.Series, counts: np.ndarray) -> pd.Series:
    """Give each text label its most common spelling."""
    if target.dtype.kind == "f" and ((target % 1 == 0) & (target.astype("float64").abs() < 2**53)).all():
        return target.astype("int64")  # so that the label 1 is not shown as 1.0
    if pd.api.types.is_numeric_dtype(target):
        return target.copy()
    texts = target.astype("str").str.normalize("NFKC").str.strip()
    common = (
        pd.Series(counts)
        .groupby(texts.to_numpy(), sort=False)
        .sum()
        .sort_values(ascending=False, kind="stable")
    )
    spellings = {text.casefold(): text for text in reversed(common.index)}
    return texts.str.casefold().map(spellings)


def _gist(label: str) -> object:
    text = label.casefold().rstrip(".")
    return float(text) if re.fullmatch(r"[+-]?[0-9]{1,12}(\.[0-9]+)?", text) else _SYNONYMS.get(text, text)


def _groups(pairs: Iterable[tuple[object, str]]) -> str:
    """Name the first few sets of texts that share a key."""
    texts = defaultdict(list)
    for key, text in pairs:
        texts[key].append(text)
    return "; ".join([listed(sorted(group)) for group in texts.values() if len(group) > 1][:5])
