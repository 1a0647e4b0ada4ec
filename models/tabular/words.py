"""How a column of free text becomes inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ConfigDict

from boundlab.models.tabular.columns import texts

_WORD = r"(?u)\b\w+\b"  # stored models rest on this
_MOST_WORDS = 2000
_SCALE = 4  # gives a word that is present about the size of a standardised number


@dataclass(frozen=True)
class WordEncoding:
    """A text as the tf-idf of the most common words: how often it has each, weighted by how rare that is."""

    __pydantic_config__ = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    words: list[str]
    weights: list[float]

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        """Keep the words that several rows have."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        learner = TfidfVectorizer(token_pattern=_WORD, min_df=2, max_features=_MOST_WORDS)
        try:
            learner.fit(texts(column).fillna(""))
        except ValueError:  # no word recurs
            return cls([], [])
        return cls(learner.get_feature_names_out().tolist(), learner.idf_.tolist())

    def __call__(self, column: pd.Series) -> NDArray[np.float32]:
        if not self.words:
            return np.zeros((len(column), 0), np.float32)
        counts = self._counter.transform(texts(column).fillna("")).toarray()
        weighted = np.log1p(counts, dtype=np.float32) * np.array(self.weights, np.float32)
        return _SCALE * weighted / np.maximum(np.linalg.norm(weighted, axis=1, keepdims=True), 1e-6)

    @cached_property
    def _counter(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer

        return CountVectorizer(token_pattern=_WORD, vocabulary=self.words, dtype=np.float32)
