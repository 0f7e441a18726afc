"""The solver reaches the optimum, whatever its threads, shrinking and cache, or says that it has not."""

import _thread
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, blobs, data_for, dense, gram, kkt_gaps, output, wave
from scipy.optimize import Bounds, LinearConstraint, minimize
from sklearn.exceptions import ConvergenceWarning

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM

estimators = pytest.mark.parametrize("estimator", ESTIMATORS)


def textbook_dual(model, y, weight):
    """Minimise b K b / 2 + p a, where b = S a, subject to 0 <= a <= bound and A a = totals."""
    n, mass = len(y), getattr(model, "nu", 0) * weight.sum()
    if isinstance(model, OneClassSVM):
        return np.eye(n), np.zeros(n), weight, [np.ones(n)], [mass]
    if isinstance(model, SVC):
        return np.diag(2.0 * y - 1), -np.ones(n), model.C * weight, [2 * y - 1], [0]
    if isinstance(model, NuSVC):
        return np.diag(2.0 * y - 1), np.zeros(n), weight, [2 * y - 1, np.ones(n)], [0, mass]
    S, bound = np.c_[np.eye(n), -np.eye(n)], model.C * np.tile(weight, 2)
    if isinstance(model, SVR):
        return S, model.epsilon - y @ S, bound, [S.sum(axis=0)], [0]
    return S, -y @ S, bound, [S.sum(axis=0), np.ones(2 * n)], [0, model.C * mass]


@estimators
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_the_optimum_is_that_of_a_general_qp_solver(estimator, kernel):
    X, y = data_for(estimator, 24)
    X, weight = X + 1, np.random.default_rng(0).uniform(0.5, 2, 24)
    model = estimator(kernel=kernel, gamma=0.3, coef0=1, degree=2, tol=1e-8).fit(X, y, weight)
    K, (S, p, bound, A, totals) = gram(model, X, X), textbook_dual(model, y, weight)
    Q = S.T @ K @ S
    qp = minimize(
        lambda a: (a @ Q @ a / 2 + p @ a, Q @ a + p),
        bound / 2,
        jac=True,
        method="SLSQP",
        bounds=Bounds(0, bound),
        constraints=LinearConstraint(A, totals, totals),
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    beta = np.zeros(24)
    beta[model.support_] = model.dual_coef_[0]
    if estimator is NuSVC:  # published in units of the margin
        beta *= totals[1] / abs(beta).sum()
    alpha = np.maximum(beta @ S, 0)
    assert alpha @ Q @ alpha / 2 + p @ alpha == pytest.approx(qp.fun, rel=1e-7)
    assert_allclose(K @ beta, K @ S @ qp.x, atol=1e-3)
    assert kkt_gaps(model, K, y, weight).max() <= model.tol


@pytest.mark.parametrize(
    ("estimator", "kernel", "classes", "features", "storage"),
    [
        *((estimator, "rbf", 2, 30, np.asarray) for estimator in ESTIMATORS),
        (SVC, "rbf", 2, 300, np.asarray),
        (SVC, "rbf", 7, 100, np.asarray),
        (NuSVC, "poly", 30, 60, np.asarray),
        (SVC, "linear", 2, 60, np.asarray),
        (SVC, "sigmoid", 2, 30, np.asarray),
        (SVC, "rbf", 3, 400, lambda X: sp.csr_array(X * (X > 1.7))),
        (SVC, "linear", 2, 1500, lambda X: sp.csr_array(X * (X > 1.5))),
    ],
)
def test_threads_change_no_bit(estimator, kernel, classes, features, storage):
    X, y = data_for(estimator, 3000, classes, features)
    X = storage(X)
    with patch("_thread.start_new_thread", wraps=_thread.start_new_thread) as start:
        one, two = (estimator(kernel=kernel, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert start.call_count == 1
    for name in ("support_", "dual_coef_", "intercept_", "kkt_gap_", "n_iter_"):
        assert_array_equal(dense(getattr(one, name)), dense(getattr(two, name)), err_msg=name)
    assert_array_equal(output(one, X), output(two, X))


@estimators
def test_shrinking_does_not_move_the_optimum(estimator):
    X, y = data_for(estimator, 1200)
    on, off = (estimator(gamma=0.3, tol=1e-5, shrinking=shrinking).fit(X, y) for shrinking in (True, False))
    K = gram(on, X, X)
    assert max(kkt_gaps(on, K, y), kkt_gaps(off, K, y)) <= 1e-5
    assert_allclose(output(on, X), output(off, X), atol=1e-3)


@pytest.mark.parametrize(("estimator", "classes"), [(SVC, 2), (SVC, 12), (NuSVR, 2)])
def test_the_cache_size_does_not_move_the_optimum(estimator, classes):
    X, y = data_for(estimator, 700, classes, features=200)
    usual = estimator(gamma=0.005, tol=1e-6).fit(X, y)
    K = gram(usual, X, X)
    for megabytes in (1e-6, 0.1, 1, 1e6):
        model = estimator(gamma=0.005, tol=1e-6, cache_size=megabytes).fit(X, y)
        assert kkt_gaps(model, K, y).max() <= model.tol
        assert_allclose(output(model, X[:50]), output(usual, X[:50]), atol=1e-4)


@pytest.mark.parametrize(("C", "gamma"), [(1e-3, 0.1), (1, 10), (100, 0.01), (1e3, 0.3), (1e6, 0.5), (1e9, 2)])
def test_imbalanced_classes_across_C_and_gamma(C, gamma):
    X, y = blobs(500, classes=12)
    model = SVC(C=C, gamma=gamma).fit(X, y == 0)
    assert kkt_gaps(model, gram(model, X, X), y == 0) <= model.tol


@estimators
@pytest.mark.parametrize("tol", [0.1, 1e-6, 1e-10])
def test_tol_is_met_beyond_the_reach_of_float32(estimator, tol):
    X, y = data_for(estimator, 400)
    model = estimator(gamma=0.5, tol=tol).fit(X, y)
    assert kkt_gaps(model, gram(model, X, X), y) <= tol


@estimators
def test_a_tol_beyond_float64_ends_with_a_warning(estimator):
    X, y = data_for(estimator, 250)
    with pytest.warns(ConvergenceWarning, match="raise tol"):
        model = estimator(gamma=0.5, tol=1e-300).fit(X, y)
    assert model.fit_status_ == 1
    assert kkt_gaps(model, gram(model, X, X), y) <= 1e-10


@estimators
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n", [100, 500])
def test_max_iter_stops_with_a_warning_and_the_true_gap(estimator, kernel, n):
    X, y = data_for(estimator, n)
    with pytest.warns(ConvergenceWarning, match="KKT gap is .* max_iter=4"):
        model = estimator(kernel=kernel, gamma=0.5, max_iter=4).fit(X + 1, y)
    assert (model.fit_status_, model.n_iter_) == (1, 4)
    gap = kkt_gaps(model, gram(model, X + 1, X + 1), y)
    assert gap > model.tol
    if estimator is not NuSVR:  # unfinished, its groups may overlap, which the public coefficients hide
        assert_allclose(model.kkt_gap_, gap, rtol=1e-6)


@pytest.mark.parametrize("n", [100, 500])
def test_n_iter_is_the_max_iter_that_suffices(n):
    X, y = wave(n)
    free = SVR(max_iter=10**7).fit(X, y)
    assert len(free.support_) / 2 <= free.n_iter_ < 100 * n
    assert_array_equal(SVR(max_iter=free.n_iter_).fit(X, y).dual_coef_, free.dual_coef_)
