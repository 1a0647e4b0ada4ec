"""scikit-learn's trees load with no `trust`, unless their indices would crash or hang a prediction."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from boundlab.models import trust
from boundlab.models.errors import InputError

X = np.random.default_rng(0).integers(5, size=(100, 3))
Y = X[:, 0] + X[:, 1] > 4


def again(model):
    return trust.loads(trust.dumps(model, "it"), "it", [*trust.TREES, "sklearn.utils._bunch.Bunch"])


def test_sound_trees_load_whatever_columns_they_are_given():
    members = [
        ("bag", ensemble.BaggingClassifier(n_estimators=2, max_features=2)),
        ("wide", make_pipeline(PolynomialFeatures(), ensemble.GradientBoostingClassifier(n_estimators=2))),
        ("kinds", ensemble.HistGradientBoostingClassifier(max_iter=2, categorical_features=[0])),
    ]
    forest = ensemble.RandomForestClassifier(2)
    model = ensemble.StackingClassifier(members, forest, cv=2, passthrough=True).fit(X, Y)
    assert (again(model).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("children_left", 10**6), ("children_right", 0), ("feature", 3), ("feature", -2)],
        *[("left", 0), ("right", 10**6), ("feature_idx", 3), ("is_categorical", 1)],
    ],
)
def test_a_damaged_tree_is_refused(field, value):
    if field.startswith("children") or field == "feature":
        model = ensemble.GradientBoostingClassifier(n_estimators=1).fit(X, Y)
        getattr(model.estimators_[0, 0].tree_, field)[0] = value
    else:
        model = ensemble.HistGradientBoostingClassifier(max_iter=1).fit(X, Y)
        model._predictors[0][0].nodes[field][0] = value
    with pytest.raises(InputError, match="is damaged"):
        again(make_pipeline(model))
