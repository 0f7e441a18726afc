"""The interior-point and active-set methods, through fits that are too ill-conditioned for pair updates alone."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from reference import FactoredGram, blobs, dense, gram, kkt_gaps, wave
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM


def assert_solved_alike_by_one_and_three_threads(model, X, y):
    one, three = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    K = FactoredGram.of(model, dense(X)) if model.kernel == "linear" else gram(model, X, X)
    assert one.fit_status_ == 0
    assert kkt_gaps(one, K, y).max() <= model.tol
    for name in ("support_", "dual_coef_", "intercept_", "kkt_gap_", "n_iter_"):
        assert_array_equal(dense(getattr(one, name)), dense(getattr(three, name)), err_msg=name)


def noisy_data(model, n, features):
    return blobs(n, features=features, apart=0.7) if isinstance(model, SVC | NuSVC) else wave(n, features)


def unscaled(X):
    return (X + 0.5) * np.geomspace(0.3, 300, X.shape[1])


def name_of(value):
    return type(value).__name__ if hasattr(value, "fit") else None


# The nu estimators have two groups of variables, and the regressors have two variables on each row.
LINEAR = [SVC(C=10), NuSVC(nu=0.85), SVR(C=10), NuSVR(C=10), OneClassSVM(nu=0.3)]


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("model", LINEAR, ids=name_of)
def test_the_features_as_the_factor(model, storage):
    X, y = noisy_data(model, 1500, 40)
    X = unscaled(X) * (np.random.default_rng(0).random(X.shape) < np.r_[1, 1, np.full(38, 0.15)])
    assert_solved_alike_by_one_and_three_threads(clone(model).set_params(kernel="linear"), storage(X), y)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("features", [1, 11, 12, 13, 95, 97])
def test_factors_around_the_widths_of_a_tile_and_a_band(features):
    X, y = blobs(601, features=features, apart=0.5)
    assert_solved_alike_by_one_and_three_threads(SVC(kernel="linear", C=300), unscaled(X), y)


@pytest.mark.parametrize("model", [SVC(C=1e4), NuSVC(nu=0.7), SVR(C=1e3), NuSVR(C=1e3)], ids=name_of)
def test_a_kernel_of_low_rank(model):
    X, y = noisy_data(model, 900, 3)
    assert_solved_alike_by_one_and_three_threads(clone(model).set_params(kernel="poly", gamma=1, coef0=1), X + 3, y)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("model", [SVC(C=1e6), NuSVC(nu=0.25), SVR(C=1e4), NuSVR(C=1e4)], ids=name_of)
def test_a_kernel_of_full_rank(model):
    assert_solved_alike_by_one_and_three_threads(clone(model).set_params(gamma=0.08), *noisy_data(model, 401, 5))


@pytest.mark.parametrize("order", ["shuffled", "by target", "by feature"])
@pytest.mark.parametrize("model", LINEAR[:4], ids=name_of)
def test_a_linear_problem_with_many_rows(model, order):
    """So many rows are solved from the solution for a sample, which must not depend on their order."""
    X, y = noisy_data(model, 20_000, 6)
    keys = {"shuffled": np.random.default_rng(0).random(len(y)), "by target": y, "by feature": X[:, 0]}
    rows = keys[order].argsort(kind="stable")
    assert_solved_alike_by_one_and_three_threads(clone(model).set_params(kernel="linear"), unscaled(X)[rows], y[rows])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("n_rare", [2, 150])
def test_a_linear_problem_with_a_class_that_a_sample_can_miss(n_rare, class_weight):
    X, y = np.random.default_rng(1).standard_normal((30_000, 6)), np.arange(30_000) >= 30_000 - n_rare
    X[y, :2] += 1.5
    model = SVC(kernel="linear", C=10, class_weight=class_weight)
    assert_solved_alike_by_one_and_three_threads(model, unscaled(X), y)


def test_a_hard_margin_with_huge_coefficients_is_not_taken_for_inseparable():
    """Steps on the float32 matrix would follow its errors far beyond the optimum."""
    X, y = make_classification(1500, 6, flip_y=0.2, random_state=1)
    assert_solved_alike_by_one_and_three_threads(SVC(C=np.inf, gamma=0.1), X, y)


@pytest.mark.parametrize("max_iter", [3000, 7777])
def test_the_active_set_method_respects_max_iter(max_iter):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert SVC(C=1e6, max_iter=max_iter).fit(*blobs(2000, features=5, apart=0.5)).n_iter_ == max_iter


def test_a_huge_C_takes_few_updates():
    """SMO alone needs tens of millions."""
    assert SVC(C=1e6).fit(*blobs(2000, features=5, apart=0.5)).n_iter_ < 200_000
