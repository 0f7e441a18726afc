"""One against one: each pair is its own binary problem, with few classes or hundreds."""

from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, kernel_matrix, kkt_gaps

from svm_ext import SVC, NuSVC

classifiers = pytest.mark.parametrize("estimator", [SVC, NuSVC])
pytestmark = pytest.mark.usefixtures("tiled_callables")

STORAGES = ["dense", "sparse", "precomputed", "callable"]


def rbf_through(storage, X):
    """The `kernel` and the X that give one RBF kernel in this way."""
    if storage == "precomputed":
        return "precomputed", kernel_matrix("rbf", X, X, 0.3)
    if storage == "callable":
        return lambda A, B: kernel_matrix("rbf", A, B, 0.3), X
    return "rbf", sp.csr_array(X) if storage == "sparse" else X


@classifiers
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("n", [60, 440])
def test_each_column_is_the_binary_fit_of_its_pair(estimator, storage, n):
    X, y = blobs(n, classes=4)
    weight, factor = np.linspace(0.5, 2, n), np.array([1, 2, 0.8, 1.3])
    kernel, stored = rbf_through(storage, X)
    model = estimator(kernel=kernel, gamma=0.3, tol=1e-7, class_weight=dict(enumerate(factor)))
    values = model.set_params(decision_function_shape="ovo").fit(stored, y, weight).decision_function(stored)
    for column, pair in zip(values.T, combinations(range(4), 2), strict=True):
        rows = np.isin(y, pair)
        binary = estimator(gamma=0.3, tol=1e-7).fit(X[rows], y[rows] == pair[0], (weight * factor[y])[rows])
        assert_allclose(column, binary.decision_function(X), atol=1e-4)
    assert_array_equal(model.decision_function(stored[7:8]), values[7:8])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_classes_of_very_different_sizes(kernel):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(20).repeat([1, 500, 2, 170, *range(1, 17)]))
    X = rng.standard_normal((len(y), 6)) + rng.standard_normal((20, 6))[y]
    model = SVC(kernel=kernel, gamma=0.2).fit(X, y)
    gaps = kkt_gaps(model, gram(model, X, X), y)
    assert gaps.max() <= model.tol
    assert_allclose(model.kkt_gap_, gaps, atol=1e-6)
    assert_array_equal(y[model.support_], np.arange(20).repeat(model.n_support_))


@pytest.mark.parametrize(("estimator", "kernel"), [(SVC, "rbf"), (SVC, "linear"), (NuSVC, "rbf")])
def test_hundreds_of_classes(estimator, kernel):
    rng, k = np.random.default_rng(0), 300
    y = rng.permutation(np.arange(k).repeat(4))
    X = rng.standard_normal((k, 12))[y] + 0.1 * rng.standard_normal((len(y), 12))
    model = estimator(kernel=kernel, gamma=0.1).fit(X, y)
    first, second = np.triu_indices(k, 1)
    assert model.dual_coef_.shape == (k - 1, len(model.support_))
    assert model.intercept_.shape == model.n_iter_.shape == model.kkt_gap_.shape == first.shape
    assert model.kkt_gap_.max() <= model.tol
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.decision_function(X[:20]).argmax(axis=1), y[:20])
    values = model.set_params(decision_function_shape="ovo").decision_function(X[:20])
    for column in [0, len(first) - 1, *rng.integers(len(first), size=30)]:
        rows = (y == first[column]) | (y == second[column])
        binary = estimator(kernel=kernel, gamma=0.1).fit(X[rows], y[rows] == first[column])
        assert_allclose(values[:, column], binary.decision_function(X[:20]), atol=0.02)


@classifiers
@pytest.mark.parametrize("by_class_weight", [False, True])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("absent", [[0], [2], [3], [0, 1], [1, 3]])
def test_a_weightless_class_is_left_out(estimator, by_class_weight, kernel, absent):
    X, y = blobs(100, classes=4)
    kept, queries = ~np.isin(y, absent), np.r_[X, 30 * X]
    X[~kept] *= 5  # gamma="scale" must not see these
    model = estimator(kernel=kernel, tol=1e-7, class_weight=dict.fromkeys(absent, 0) if by_class_weight else None)
    model.fit(X, y, None if by_class_weight else kept)
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert not model.n_support_[absent].any()
    assert not np.isin(model.decision_function(queries).argmax(axis=1), absent).any()
    for break_ties in (False, True):
        without = estimator(kernel=kernel, tol=1e-7, break_ties=break_ties).fit(X[kept], y[kept])
        assert_array_equal(model.set_params(break_ties=break_ties).predict(queries), without.predict(queries))


@classifiers
def test_balanced_weights_do_not_count_a_weightless_class(estimator):
    X, y = blobs(120, classes=4)
    y, kept = np.minimum(y, 2), y != 1
    model = estimator(class_weight="balanced", tol=1e-7, decision_function_shape="ovo")
    expected = model.fit(X[kept], y[kept]).decision_function(X)
    assert_allclose(model.fit(X, y, kept).decision_function(X)[:, 1], -expected, atol=1e-5)
