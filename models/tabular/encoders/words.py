"""Free text."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from boundlab.models.tabular.columns import as_cells, is_date, is_free_text, is_numeric, texts
from boundlab.models.tabular.encoders.base import Input, Task
from boundlab.models.tabular.encoders.pretrained import Pretrained

_WORD = r"(?u)\b\w+\b"  # stored models rest on this
_MOST_WORDS = 2000
_SCALE = 4  # gives a word that is present about the size of a standardised number


class Words(Pretrained):
    """A text as the tf-idf of the most common words: how often it has each, weighted by how rare that is.

    A pretrained network's features follow, if it has a `checkpoint`.
    A cell that is one of `gaps` has no words, as a server would read it. Format 4 was certified without that.
    """

    kind, rank = "text", 4
    finding = "Read as free text"

    words: list[str]
    weights: list[float]
    gaps: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if not len(set(self.words)) == len(self.words) == len(self.weights):
            raise ValueError("its words and weights do not agree")
        if self.checkpoint and self.checkpoint.modality != "text":
            raise ValueError("its encoder is not one of text")
        return self

    @classmethod
    def accepts(cls, column: pd.Series, task: Task) -> bool:
        """Take phrases that are too many to be categories. A GP's distances would drown in their words."""
        return task.classes and not (is_numeric(column) or is_date(column)) and is_free_text(column)

    @classmethod
    def fit(cls, table: pd.DataFrame, task: Task) -> Self:
        """Keep the words that several rows have."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        learner = TfidfVectorizer(token_pattern=_WORD, min_df=2, max_features=_MOST_WORDS)
        try:
            learner.fit(texts(table.iloc[:, 0]).fillna(""))
            words, weights = learner.get_feature_names_out().tolist(), learner.idf_.tolist()
        except ValueError:  # no word recurs
            words, weights = [], []
        learnt: dict[str, Any] = {"words": words, "weights": weights, "gaps": sorted(task.gaps)}
        checkpoint = task.chosen(task.reading.encoder or "none", "text") if task.classes else None
        return cls(columns=list(table.columns), checkpoint=checkpoint, **learnt)

    def items(self, table: pd.DataFrame) -> pd.Series:
        """Return the texts as they were typed."""
        column = table[self.columns[0]].reset_index(drop=True)
        return as_cells(column)[~texts(column).fillna("").isin(["", *self.gaps])]

    def encode(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Return the weighted counts, scaled to one length, and any features."""
        counts = self._counts(table)
        return np.hstack([counts, self.features(table)]) if self.checkpoint else counts

    def identity(self, table: pd.DataFrame) -> NDArray[Any]:
        """Go by the text itself, where a network reads it."""
        return super().identity(table) if self.checkpoint else self.encode(table)

    @cached_property
    def inputs(self) -> list[Input]:
        """The words, and then the features."""
        words, features = (Input(self.columns[0], origin=origin) for origin in ("words", "encoder"))
        return [words] * len(self.words) + [features] * self.width

    def _counts(self, table: pd.DataFrame) -> NDArray[np.float32]:
        if not self.words:
            return np.zeros((len(table), 0), np.float32)
        cells = texts(table[self.columns[0]])
        counts = self._counter.transform(cells.mask(cells.isin(self.gaps)).fillna("")).toarray()
        weighted = np.log1p(counts, dtype=np.float32) * np.array(self.weights, np.float32)
        return _SCALE * weighted / np.maximum(np.linalg.norm(weighted, axis=1, keepdims=True), 1e-6)

    @cached_property
    def _counter(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer

        return CountVectorizer(token_pattern=_WORD, vocabulary=self.words, dtype=np.float32)
