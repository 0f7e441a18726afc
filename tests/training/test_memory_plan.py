"""Whatever the cache size and the share of support vectors, the answer is the optimum, on any number of threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, blobs, data_for, gram, kkt_gaps

from svm_ext import SVC, SVR, NuSVC


@pytest.mark.parametrize("cache_size", [0.01, 2, 200, 1e7])
@pytest.mark.parametrize(("apart", "least_share", "most_share"), [(0.5, 0.8, 1), (15, 0, 0.4)], ids=["many", "few"])
def test_any_cache_size_and_share_of_support_vectors(apart, least_share, most_share, cache_size):
    X, y = blobs(2000, features=200, apart=apart)
    one, three = (SVC(gamma=0.002, cache_size=cache_size, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert least_share <= len(one.support_) / len(X) <= most_share
    assert_allclose(one.kkt_gap_, kkt_gaps(one, gram(one, X, X), y), atol=1e-8)
    assert one.kkt_gap_ <= one.tol
    for name in "support_", "dual_coef_", "intercept_":
        assert_array_equal(getattr(one, name), getattr(three, name))


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("n", [171, 530])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_many_features_and_few_rows(kind, n):
    X, y = data_for(kind, n, classes=2, features=400)
    one, three = (kind(gamma=0.02, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert kkt_gaps(one, gram(one, X, X), y).max() <= one.tol
    assert_array_equal(one.dual_coef_, three.dual_coef_)


def test_a_kernel_matrix_far_larger_than_the_cache():
    X, y = data_for(SVR, 2400, features=100)
    model = SVR(gamma=0.02, cache_size=1).fit(X, y)
    assert_allclose(model.kkt_gap_, kkt_gaps(model, gram(model, X, X), y), atol=1e-9)
    assert model.kkt_gap_ <= model.tol


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_a_class_of_one_row(kind):
    X, y = blobs(800, features=300)[0], np.arange(800) == 799
    model = kind(gamma=0.003, class_weight="balanced").fit(X, y)
    assert kkt_gaps(model, gram(model, X, X), y).max() <= model.tol


@pytest.mark.parametrize("C", [1, 100])
@pytest.mark.parametrize("flaw", ["none", "duplicates", "outliers"])
@pytest.mark.parametrize(("kernel", "features", "gamma"), [("rbf", 600, 1 / 600), ("rbf", 8, 2.0), ("poly", 60, 0.02)])
def test_the_reported_gap_is_the_true_one(kernel, features, gamma, flaw, C):
    X, y = blobs(1000, features=features)
    if flaw == "duplicates":
        X[:400] = X[np.arange(400) % 3] + 1e-4 * X[:400]
    if flaw == "outliers":
        X[::50] *= 10
    model = SVC(kernel=kernel, gamma=gamma, C=C).fit(X, y)
    assert_allclose(model.kkt_gap_, kkt_gaps(model, gram(model, X, X), y), atol=1e-8)
    assert model.kkt_gap_ <= model.tol
