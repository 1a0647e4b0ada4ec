import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from boundlab import CertifiedClassifier
from boundlab.bounds import Certificate
from boundlab.bounds.promise import majority_warning
from boundlab.models.tabular.diagnostics import column_warnings
from boundlab.models.tabular.preprocessing import Preprocessing

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore:The (certificate|rows)", "ignore:With fresh_draws")
@parametrize_with_checks([CertifiedClassifier(trials=1, minutes=0.01, fresh_draws=False)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted(table):
    return CertifiedClassifier().fit(table.iloc[:300, :-1], table["label"][:300])


def test_a_frame_with_text_and_gaps_gets_a_useful_certificate_with_no_settings(fitted, table):
    assert isinstance(fitted.certificate_, Certificate) and not fitted.summary_["warnings"]
    new = table[300:].assign(kind="never seen")
    assert 1 - fitted.score(new.iloc[:, :-1], new["label"]) < float(fitted.certificate_) < 0.2
    again = pickle.loads(pickle.dumps(fitted))
    assert (again.predict(new.iloc[:, :-1]) == fitted.predict(new.iloc[:, :-1])).all()


def test_each_row_meets_weights_of_its_own_even_if_rows_come_one_at_a_time(fitted):
    row = pd.DataFrame({"a": [0.1], "b": -0.1, "c": 0.0, "kind": "red"})
    together = fitted.predict_proba(pd.concat([row] * 200))[:, 0]
    alone = [fitted.predict_proba(row.assign(a=0.1 + step * 1e-6))[0, 0] for step in range(30)]
    assert len(set(together)) > 190 and 0.5 < np.std(alone) / together.std() < 2


@pytest.mark.parametrize(
    "bad", [{"confidence": 96.5}, {"minutes": 0}, {"trials": 0}, {"image_shape": (1, 2, 2)}]
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        CertifiedClassifier(**bad).fit(np.eye(20), np.arange(20) % 2)


def test_it_needs_no_platform():
    code = "import sys; from boundlab import CertifiedClassifier; print({'ray', 'mlflow'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("column", "sign"), [("id", "Left out as an identifier"), ("line", "the row numbers")]
)
def test_columns_that_number_the_rows_get_a_warning(column, sign):
    frame = pd.DataFrame({"a": np.random.default_rng(0).normal(size=600), column: np.arange(600)})
    assert sign in " ".join(column_warnings(frame, Preprocessing.fit(frame)))


def test_a_certificate_above_the_majority_class_gets_a_warning():
    assert majority_warning({"certificate": 0.5, "majority_error": 0.5})
    assert not majority_warning({"certificate": 0.4, "majority_error": 0.5})
