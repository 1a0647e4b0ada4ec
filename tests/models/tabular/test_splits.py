import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boundlab.models.tabular.splits import Cut, Split


@given(
    st.integers(20, 500), st.floats(0, 0.5), st.floats(0, 0.95), st.sampled_from([0, 0.05]), st.integers(0, 9)
)
def test_the_parts_cover_every_row_once(rows, test, prior, validation, seed):
    split = Cut(seed, prior, test, validation=validation).split(np.zeros(rows))
    assert sorted([*split.train, *split.test]) == list(range(rows))


@pytest.mark.parametrize(
    "parts", [([0], [], [0], []), ([0], [1], [2], [1]), ([0], [], [1, 1], []), ([-1], [], [3], [])]
)
def test_overlapping_parts_cannot_be_constructed(parts):
    with pytest.raises(ValueError, match=r"overlap|negative"):
        Split(*parts)


def test_a_split_cannot_be_changed_afterwards():
    prior = np.array([0, 1])
    split = Split(prior, [], [2], [])
    prior[0] = 2
    assert split.prior.tolist() == [0, 1]
    with pytest.raises(ValueError, match="read-only"):
        split.prior[0] = 2


def test_every_row_is_equally_likely_to_certify():
    counts = np.zeros(20)
    for seed in range(1000):
        counts[Cut(seed, prior_fraction=0.5).split(np.zeros(20)).certification] += 1
    assert np.abs(counts - 500).max() < 4 * np.sqrt(250)


def test_a_data_free_prior_pays_for_its_scaler_with_rows():
    split = Cut(0, prior_fraction=0).split(np.zeros(4000))
    assert (len(split.seen_by_prior), len(split.certification)) == (100, 3900)


def test_a_stratified_test_set_keeps_the_class_shares():
    labels = np.repeat([0, 1, 2], [900, 75, 25])
    first, second = (Cut(seed, test_fraction=0.2, stratify_test=True).test(labels) for seed in (0, 1))
    assert np.bincount(labels[first]).tolist() == [180, 15, 5]
    assert set(first) != set(second)
