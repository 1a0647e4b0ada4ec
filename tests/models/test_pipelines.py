"""No step of a Pipeline may learn from the rows that a later step holds out."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from boundlab import CertifiedClassifier
from boundlab.models.pipelines import refuse_learning_steps

X, Y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 2


class Guarded(BaseEstimator):
    def fit(self, X, y):
        refuse_learning_steps(self, "Move it.")
        return self

    def score(self, X, y):
        return 0


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), Normalizer(), Guarded()],
        [make_column_transformer((Normalizer(), [0]), remainder=StandardScaler()), Guarded()],
        [make_union(Normalizer(), make_pipeline(SelectKBest(k=1))), Guarded()],
        [StandardScaler(), make_pipeline(Normalizer(), Guarded())],
        [StandardScaler(), GridSearchCV(Guarded(), {}, cv=2, error_score="raise")],
    ],
)
def test_a_step_that_learns_is_refused_however_it_is_nested(steps):
    with pytest.raises(ValueError, match=r"learns from all rows.*Move it"):
        make_pipeline(*steps).fit(X, Y)


def test_steps_that_learn_nothing_from_these_rows_are_allowed():
    columns = make_column_transformer((Normalizer(), [0, 1]), remainder="passthrough")
    frozen = FrozenEstimator(StandardScaler().fit(X + 1))
    make_pipeline(FunctionTransformer(np.abs), "passthrough", columns, frozen, Guarded()).fit(X, Y)


def test_the_classifier_points_to_preprocess():
    with pytest.raises(ValueError, match=r"'selectkbest' learns.*preprocess="):
        make_pipeline(SelectKBest(k=1), CertifiedClassifier()).fit(X, Y)
