"""Ill-conditioned problems and the edges of the parameters. A ConvergenceWarning that is not expected is an error."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, KERNELS, blobs, data_for, gram, kernel_matrix, kkt_gaps, output, wave
from sklearn.datasets import load_breast_cancer, load_wine, make_circles
from sklearn.exceptions import ConvergenceWarning

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM, max_feasible_nu

estimators = pytest.mark.parametrize("estimator", ESTIMATORS)
sizes = pytest.mark.parametrize("n", [40, 300])
storages = pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])


def assert_solves(model, X, y):
    model.fit(X, y)
    assert model.fit_status_ == 0
    assert kkt_gaps(model, gram(model, X, X), y).max() <= model.tol
    assert np.isfinite(output(model, X)).all()


@estimators
@storages
@pytest.mark.parametrize("n", [100, 1000])
def test_linear_on_unscaled_features(estimator, storage, n):
    X, y = data_for(estimator, n, features=8)
    assert_solves(estimator(kernel="linear", gamma=1), storage((X + 1) * np.logspace(-1, 3, 8)), y)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("parameters", [{"kernel": "linear", "C": 100}, {"kernel": "poly", "degree": 2, "gamma": 1e-3}])
def test_raw_measurements(load, parameters):
    assert_solves(SVC(gamma=1).set_params(**parameters), *load(return_X_y=True))


@sizes
@pytest.mark.parametrize("estimator", [SVC, SVR, NuSVR])
@pytest.mark.parametrize("features", [1, 3])
def test_a_polynomial_of_low_rank_on_unscaled_features(estimator, features, n):
    X, y = data_for(estimator, n, features=features)
    assert_solves(estimator(kernel="poly", gamma=1, C=10), X + 10, y)


@pytest.mark.parametrize("seed", range(40))
def test_degenerate_vertices_do_not_stop_the_active_set_method(seed):
    X, y = data_for(NuSVR, 300, features=1, seed=seed)
    assert_solves(NuSVR(kernel="poly", gamma=1, C=100, max_iter=200_000), X + 10, y)


@pytest.mark.parametrize("seed", [36, 147])
def test_the_active_set_method_is_tried_again_after_a_failure(seed):
    X, y = data_for(NuSVR, 300, features=1, seed=seed)
    assert_solves(NuSVR(kernel="poly", gamma=1, C=10), X + 10, y)


def test_two_close_points_under_a_huge_polynomial():
    X = np.array([[1, 3e4], [4, 3e4]])
    assert_allclose(SVC(kernel="poly", degree=2, gamma=1).fit(X, [0, 1]).decision_function(X), [-1, 1], atol=1e-3)


@sizes
@pytest.mark.parametrize("estimator", [SVC, SVR, NuSVR])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_huge_C(estimator, kernel, n):
    X, y = blobs(n, apart=0.5) if estimator is SVC else wave(n)
    assert_solves(estimator(kernel=kernel, gamma=0.05, coef0=1, C=1e7), X, y)


@sizes
@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_what_float64_cannot_solve_ends_with_a_warning(estimator, n):
    X, y = blobs(n, apart=0.3)
    with pytest.warns(ConvergenceWarning, match="KKT gap is .* lower C"):
        model = estimator(kernel="linear", C=1e16).fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(output(model, X)).all()


@estimators
@sizes
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_duplicate_rows_with_conflicting_targets(estimator, kernel, jitter, n):
    rng, (X, y) = np.random.default_rng(0), data_for(estimator, 12)
    rows = np.arange(n) % 12
    X, y = X[rows] + 1 + jitter * rng.standard_normal((n, 4)), np.where(np.arange(n) % 11, y[rows], y[rows - 1])
    model = estimator(kernel=kernel, gamma=0.05, coef0=0.1)
    assert_solves(model.set_params(**{"C": 1000} if hasattr(model, "C") else {"nu": 0.7}), X, y)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_hard_margin_lies_midway(unit):
    X = unit * np.array([[0, 0], [-3, 1], [1, -4], [2, 2], [6, 3], [1, 9]])  # the nearest are (0, 0) and (2, 2)
    model = SVC(kernel="linear", C=np.inf, tol=1e-8).fit(X, [0, 0, 0, 1, 1, 1])
    assert model.support_.tolist() == [0, 3]
    assert_allclose(np.r_[model.coef_[0] * unit, model.intercept_], [0.5, 0.5, -1], atol=1e-7)


@sizes
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_the_hard_margin_makes_no_errors(kernel, n):
    X, _ = blobs(n)
    y = X[:, 0] > X[:, 1]
    model = SVC(kernel=kernel, gamma=0.3, coef0=1, C=np.inf)
    assert_solves(model, X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() == pytest.approx(1, abs=model.tol)


@sizes
@pytest.mark.parametrize("estimator", [SVR, NuSVR])
def test_infinite_C_keeps_a_regression_inside_its_tube(estimator, n):
    X, y = wave(n)
    model = estimator(C=np.inf, gamma=2).fit(X, y)
    assert abs(model.predict(X) - y).max() <= getattr(model, "epsilon", 0) + model.tol


@sizes
@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_the_hard_margin_refuses_inseparable_data(estimator, kernel, n):
    X, y = blobs(n, features=2, apart=0.3)
    if kernel == "rbf":  # it separates any distinct points
        X[1] = X[0]
    with pytest.raises(ValueError, match="not separable"):
        estimator(kernel=kernel, degree=2, C=np.inf).fit(X, y)


NU_LIMITS = [
    ({"y": [0] * 6 + [1] * 6}, 1),
    ({"y": [0] * 3 + [1] * 9}, 0.5),
    ({"y": [0] * 3 + [1] * 7 + [2] * 2}, 4 / 9),
    ({"y": [0] * 3 + [1] * 9, "class_weight": "balanced"}, 1),
    ({"y": [0] * 6 + [1] * 6, "class_weight": {1: 4}}, 0.4),
    ({"y": [0] * 6 + [1] * 6, "sample_weight": [0.1] * 6 + [0.7] * 6}, 0.25),
    ({"y": [0] * 3 + [1] * 7 + [2] * 2, "sample_weight": [1] * 10 + [0] * 2}, 0.6),
]


@pytest.mark.parametrize(("given", "limit"), NU_LIMITS)
def test_max_feasible_nu_is_the_last_that_fits(given, limit):
    X, y, weight = blobs(12)[0], np.array(given["y"]), given.get("sample_weight")
    assert max_feasible_nu(**given) == pytest.approx(limit)
    model = NuSVC(nu=max_feasible_nu(**given), gamma=0.3, class_weight=given.get("class_weight")).fit(X, y, weight)
    kept = np.ones(12) if weight is None else np.array(weight)
    if kept.all():  # a weightless class poses no problem to check
        assert kkt_gaps(model, gram(model, X, X), y, kept).max() <= model.tol
    assert np.isfinite(model.decision_function(X)).all()
    with pytest.raises(ValueError, match="nu"):
        model.set_params(nu=limit * (1 + 1e-9)).fit(X, y, weight)


def test_an_infeasible_nu_is_explained_before_any_kernel_work():
    model = NuSVC(nu=0.3, kernel=lambda A, B: pytest.fail("the kernel was called"))
    with pytest.raises(ValueError, match=r"'lynx'.*'cat'.*largest feasible nu is 0\.2\b"):
        model.fit(blobs(30)[0], ["cat"] * 18 + ["dog"] * 10 + ["lynx"] * 2)


@sizes
@pytest.mark.parametrize("estimator", [NuSVC, NuSVR, OneClassSVM])
@pytest.mark.parametrize("nu", [1e-9, 1e-4, 1])
def test_the_extremes_of_nu(estimator, nu, n):
    X, y = data_for(estimator, n)
    model = estimator(nu=nu, gamma=1)
    assert_solves(model, X, y)
    assert len(model.support_) >= nu * n


@sizes
def test_a_thin_margin_is_resolved_in_any_row_order(n):
    X, y = blobs(n, apart=0.3)
    order, model = np.random.default_rng(0).permutation(n), NuSVC(nu=0.2, gamma=0.3)
    assert_allclose(output(model.fit(X[order], y[order]), X), output(model.fit(X, y), X), atol=0.03)


@sizes
@pytest.mark.parametrize("nu", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_vanishing_margin_gives_a_finite_model_and_names_nu(kernel, nu, n):
    X, y = make_circles(n, factor=0.5, noise=0.02, shuffle=False, random_state=0)
    if kernel == "rbf":  # it has a margin unless the classes coincide
        X[n // 2 :] = X[: n // 2]
    with pytest.warns(ConvergenceWarning, match=f"margin vanishes at nu={nu}"):
        model = NuSVC(kernel=kernel, nu=nu).fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(model.decision_function(X)).all()


@sizes
@storages
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_tube_that_holds_everything_needs_no_support_vectors(kernel, storage, n):
    X, y = wave(n)
    model = SVR(kernel=kernel, epsilon=100).fit(storage(X), y)
    assert model.support_vectors_.shape == (0, 4)
    assert_allclose(model.predict(storage(X)), (y.min() + y.max()) / 2)


@sizes
@pytest.mark.parametrize("estimator", [SVR, NuSVR])
def test_a_constant_target(estimator, n):
    X, _ = wave(n)
    assert_allclose(estimator().fit(X, np.full(n, 0.1)).predict(X), 0.1)


@estimators
@sizes
@pytest.mark.parametrize(
    ("parameters", "unit"),
    [({"kernel": "poly", "degree": 60, "gamma": 1}, 1e4), ({"kernel": "linear"}, 1e160), ({"kernel": "rbf"}, 1e160)],
)
def test_a_kernel_that_overflows_is_refused(estimator, parameters, unit, n):
    X, y = data_for(estimator, n)
    with pytest.raises(ValueError, match="overflows"):
        estimator(**parameters).fit(X * unit, y)


def test_a_query_that_overflows_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="overflows"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e120)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_kernel_beyond_the_range_of_float32(kernel, unit):
    X, y = blobs(300)
    plain = SVC(kernel=kernel, degree=2, gamma=1, tol=1e-6).fit(X, y)
    C = unit ** (-2 if kernel == "linear" else -4)
    scaled = SVC(kernel=kernel, degree=2, gamma=1, tol=1e-6, C=C).fit(X * unit, y)
    assert_allclose(output(scaled, X * unit), output(plain, X), atol=1e-3)


@sizes
@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("nu", [1e-6, 0.03, 0.3])
def test_one_class_rows_on_the_boundary_are_inliers(kernel, nu, n):
    X = blobs(n, features=6)[0] + 2
    X = kernel_matrix("rbf", X, X, 0.5) if kernel == "precomputed" else X
    model = OneClassSVM(kernel=kernel, nu=nu, gamma=0.5 if kernel == "rbf" else 0.02).fit(X)
    outliers = np.flatnonzero(model.predict(X) == -1)
    assert np.isin(outliers, model.support_[model.dual_coef_[0] == 1]).all()
    assert len(outliers) <= nu * n
    assert np.delete(model.decision_function(X), outliers).min() <= 1e-9 * abs(model.offset_)


@pytest.mark.parametrize("n", [1, 7, 300])
def test_one_class_on_copies_of_one_row(n):
    X = np.tile([0.3, -2.0], (n, 1))
    assert_array_equal(OneClassSVM().fit(X).predict([X[0], X[0] + 1]), [1, -1])
