"""Free text."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from boundlab.models.tabular.columns import is_date, is_free_text, is_numeric, texts
from boundlab.models.tabular.encoders.base import Encoder, Task

_WORD = r"(?u)\b\w+\b"  # stored models rest on this
_MOST_WORDS = 2000
_SCALE = 4  # gives a word that is present about the size of a standardised number


class Words(Encoder):
    """A text as the tf-idf of the most common words: how often it has each, weighted by how rare that is.

    A cell that is one of `gaps` has no words, as a server would read it. Format 4 was certified without that.
    """

    kind, rank = "text", 4

    words: list[str]
    weights: list[float]
    gaps: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if not len(set(self.words)) == len(self.words) == len(self.weights):
            raise ValueError("its words and weights do not agree")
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
        except ValueError:  # no word recurs
            return cls(columns=list(table.columns), words=[], weights=[])
        words, weights = learner.get_feature_names_out().tolist(), learner.idf_.tolist()
        return cls(columns=list(table.columns), words=words, weights=weights, gaps=sorted(task.gaps))

    @classmethod
    def findings(cls, table: pd.DataFrame) -> dict[str, list[str]]:
        """Name the columns."""
        return {"Free text becomes the weighted counts of its common words": list(table.columns)}

    def encode(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Return the weighted counts, scaled to one length."""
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
