"""The Cholesky factorisation, through the coupling of pairwise probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from svm_ext._core.prediction.coupling import Probabilities
from svm_ext._utils.threads import thread_pool

pytestmark = pytest.mark.usefixtures("instruction_set")

# These lie on either side of the heights of a tile, and of one and two bands.
CLASS_COUNTS = [2, 3, 5, 8, 11, 12, 13, 16, 17, 24, 25, 95, 96, 97, 108, 191, 192, 193, 200, 201]


def random_pairs(n_queries, n_classes):
    """Return decision values, and the slopes and offsets of their sigmoids."""
    rng, n_pairs = np.random.default_rng(n_classes), n_classes * (n_classes - 1) // 2
    return rng.uniform(-3, 3, (n_queries, n_pairs)), rng.uniform(-3, -0.5, n_pairs), rng.uniform(-1, 1, n_pairs)


def coupled(pairwise, k):
    """Solve the bordered system of Wu, Lin and Weng (2004) for the probabilities of k classes."""
    r = np.zeros((k, k))
    first, second = np.triu_indices(k, 1)
    r[first, second], r[second, first] = pairwise, 1 - pairwise
    Q = np.diag((r**2).sum(axis=0)) - r * r.T
    system = np.block([[Q, np.ones((k, 1))], [np.ones((1, k)), np.zeros((1, 1))]])
    return np.linalg.solve(system, np.r_[np.zeros(k), 1])[:k]


def read(pool, values, slope, offset, present, logarithms=False):
    return Probabilities(len(values), slope, offset, present, logarithms).read_rows(values, pool)


@pytest.mark.parametrize("k", CLASS_COUNTS)
def test_the_coupling_solves_its_linear_system(pool, k):
    values, slope, offset = random_pairs(3, k)
    expected = [coupled(pairwise, k) for pairwise in expit(-(slope * values + offset))]
    assert_allclose(read(pool, values, slope, offset, np.ones(k, bool)), expected, rtol=1e-10)
    assert_allclose(read(pool, values, slope, offset, np.ones(k, bool), True), np.log(expected), atol=1e-10)


@pytest.mark.parametrize("k", [3, 13, 97, 200])
def test_consistent_pairs_give_back_their_probabilities(pool, k):
    """The matrix of the quadratic form is then singular."""
    p = np.exp(np.random.default_rng(k).uniform(-6, 0, k))
    first, second = np.triu_indices(k, 1)
    logits = np.log(p[first] / p[second])
    found = read(pool, logits[None], -np.ones(len(logits)), np.zeros(len(logits)), np.ones(k, bool))
    assert_allclose(found[0], p / p.sum(), rtol=1e-8)


@pytest.mark.parametrize("k", [4, 14, 110])
def test_absent_classes_are_left_out_of_the_system(pool, k):
    (values, slope, offset), present = random_pairs(1, k), np.arange(k) % 9 != 1
    first, second = np.triu_indices(k, 1)
    pairwise = expit(-(slope * values[0] + offset))[present[first] & present[second]]
    expected = np.zeros(k)
    expected[present] = coupled(pairwise, present.sum())
    assert_allclose(read(pool, values, slope, offset, present)[0], expected, rtol=1e-10)


@pytest.mark.parametrize(("n_queries", "k"), [(100, 97), (1, 700)])
def test_threads_change_no_bit_of_the_coupling(n_queries, k):
    (values, slope, offset), found = random_pairs(n_queries, k), []
    for n_jobs in 1, 3:
        with thread_pool(n_jobs) as pool:
            found.append(read(pool, values, slope, offset, np.ones(k, bool)))
    assert_array_equal(*found)
    assert_allclose(found[0][0], coupled(expit(-(slope * values[0] + offset)), k), rtol=1e-9)


@pytest.mark.parametrize("k", [3, 100])
def test_a_sigmoid_that_is_not_finite_is_refused(pool, k):
    values, slope, offset = random_pairs(2, k)
    offset[-1] = np.nan
    with pytest.raises(ValueError, match="not finite"):
        read(pool, values, slope, offset, np.ones(k, bool))
