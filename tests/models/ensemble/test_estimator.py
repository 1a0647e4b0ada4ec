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
from boundlab.models.tabular.diagnostics import Diagnostics
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.splits import Cut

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


def warnings_for(change, certificate=0.1):
    source = np.random.default_rng(0)
    inputs = pd.DataFrame(source.normal(size=(600, 3)), columns=["a", "b", "c"])
    frame = change(inputs.assign(y=(inputs["a"] > 0).astype(int)), source)
    labels = frame.pop("y").to_numpy()
    diagnostics = Diagnostics(frame, labels, Preprocessing.fit(frame))
    useless = majority_warning({"certificate": certificate, "majority_error": 0.5})
    return " ".join([*useless, *diagnostics.warnings(Cut(0, 0.5).split(labels))])


@pytest.mark.parametrize(
    ("change", "sign"),
    [
        (lambda t, r: t.assign(b=r.normal(size=600).cumsum()), "neighbouring rows"),
        (lambda t, r: t.assign(day=pd.date_range("2020-01-01", periods=600)), "dates in 'day'"),
        (lambda t, r: t.assign(y=r.integers(2, size=60).repeat(10)), "in runs"),
        (lambda t, r: t.assign(patient_id=r.integers(40, size=600)), "grouped by 'patient_id'"),
        (lambda t, r: t.assign(who=[f"p{n}" for n in r.integers(150, size=600)]), "grouped by 'who'"),
        (
            lambda t, r: t.assign(id=np.arange(600)),
            "Left out as an identifier, since it hardly repeats a value: 'id'",
        ),
        (lambda t, r: t.assign(line=np.arange(600)), "learnt from the row numbers in 'line'"),
        (lambda t, r: t.iloc[r.integers(40, size=600)], "repeat a row that the prior learnt from"),
    ],
)
def test_rows_that_look_dependent_get_a_warning(change, sign):
    assert sign in warnings_for(change)


@pytest.mark.parametrize(
    "change",
    [
        lambda t, r: t,
        lambda t, r: t.sort_values("y", kind="stable"),
        lambda t, r: t.assign(age_group=r.integers(8, size=600), paid=r.integers(9, size=600)),
    ],
)
def test_independent_rows_get_none(change):
    assert warnings_for(change) == ""


def test_a_certificate_above_the_majority_class_gets_a_warning():
    assert "no better than" in warnings_for(lambda t, r: t, certificate=0.5)
