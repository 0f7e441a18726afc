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


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("spare", [0.4e6, 3e6, 70e6], ids=["smaller than the free set", "tight", "ample"])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_working_set_that_keeps_its_values(kind, spare, monkeypatch):
    monkeypatch.setattr("svm_ext._training.trainer.SPARE_BYTES", spare)
    X, y = data_for(kind, 1500, features=260)
    X[:, :8] *= 6
    one, three = (kind(gamma=0.001, cache_size=0.1, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_allclose(one.kkt_gap_, kkt_gaps(one, gram(one, X, X), y), atol=1e-8)
    assert one.kkt_gap_ <= one.tol
    assert_array_equal(one.dual_coef_, three.dual_coef_)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("sizes", [[97, 130, 1, 200], [161, 0, 175, 96, 64], [70, 0, 33, 1, 81]], ids=str)
def test_blocks_of_classes_change_no_kernel_value(sizes, monkeypatch):
    X, y = blobs(sum(sizes), features=300)[0], np.arange(len(sizes)).repeat(sizes)
    X, y, weight = np.vstack([X, X[:5]]), np.append(y, [1] * 5), np.append(np.ones(len(y)), np.zeros(5))
    X[:, 0] += 2 * y
    with_blocks = SVC(gamma=0.004, probability=True).fit(X, y, weight)
    monkeypatch.setattr("svm_ext._training.memory._blocks", lambda *_: None)
    without = SVC(gamma=0.004, probability=True).fit(X, y, weight)
    assert_array_equal(with_blocks.dual_coef_, without.dual_coef_)
    assert_array_equal(with_blocks.probA_, without.probA_)
    assert_array_equal(with_blocks.dual_coef_, SVC(gamma=0.004).fit(X, y, weight).dual_coef_)


def test_probabilities_change_no_bit_of_a_wide_fit():
    X, y = blobs(1500, features=260, apart=3)
    plain, calibrated = (SVC(gamma=0.002, cache_size=2, probability=flag).fit(X, y) for flag in (False, True))
    assert_array_equal(plain.dual_coef_, calibrated.dual_coef_)
