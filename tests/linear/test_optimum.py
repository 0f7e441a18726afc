"""LinearSVC and LinearSVR reach the optimum that other methods find, and their duality gap is honest."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import PROBLEMS, data_of, objectives, weights_of
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.exceptions import ConvergenceWarning

from svm_ext import LinearSVC, LinearSVR, diagnose, l1_min_c

problems = pytest.mark.parametrize("name", PROBLEMS)


def independent_bound(model, X, y):
    """The optimum of one problem by L-BFGS-B: on the dual, or on the primal with w split by sign."""
    X = np.column_stack([X, np.full(len(X), model.intercept_scaling * model.fit_intercept)])
    options = {"maxiter": 20_000, "maxfun": 50_000, "ftol": 1e-15, "gtol": 1e-10}
    is_squared = model.loss.startswith("squared")
    if is_classifier(model):
        rows, target = X * np.where(y == y.max(), 1, -1)[:, None], np.ones(len(y))
    else:
        rows, target = np.vstack([X, -X]), np.concatenate([y, -y]) - model.epsilon
    if getattr(model, "penalty", "l2") == "l1":
        rows = np.hstack([rows, -rows])

        def primal(w):
            slack = np.maximum(1 - rows @ w, 0)
            return w.sum() + model.C * slack @ slack, 1 - 2 * model.C * slack @ rows

        bounds = [(0, None)] * rows.shape[1]
        return minimize(primal, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).fun

    def dual(alpha):
        w, ridge = alpha @ rows, is_squared * alpha / (2 * model.C)
        return (w @ w + ridge @ alpha) / 2 - target @ alpha, rows @ w + ridge - target

    bounds = [(0, None if is_squared else model.C)] * len(rows)
    return -minimize(dual, np.zeros(len(rows)), jac=True, bounds=bounds, options=options).fun


@problems
@pytest.mark.parametrize("shape", [(80, 4), (30, 150)], ids=["tall", "wide"])
@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}, {"intercept_scaling": 5}], ids=str)
def test_objective_is_that_of_another_method(name, shape, intercept, instruction_set):
    model = clone(PROBLEMS[name]).set_params(C=0.3, **intercept)
    X, y = data_of(model, *shape)
    assert_allclose(objectives(model.fit(X, y), X, y), independent_bound(model, X, y), rtol=1e-7)


@problems
@pytest.mark.parametrize(("shape", "density"), [((4000, 12), 1), ((900, 400), 1), ((2500, 3000), 0.01)], ids=str)
@pytest.mark.parametrize("C", [0.02, 3])
def test_gap_bounds_the_distance_from_the_optimum(name, shape, density, C):
    model = clone(PROBLEMS[name]).set_params(C=C)
    X, y = data_of(model, *shape, classes=3, density=density)
    found = objectives(model.fit(X, y), X, y)
    best = objectives(clone(model).set_params(tol=1e-9).fit(X, y), X, y)
    assert (model.duality_gap_ <= model.tol).all() and model.fit_status_ == 0
    assert (found - best <= (model.duality_gap_ + 1e-13) * found).all()
    assert (best <= found * (1 + 1e-9)).all()


@problems
@pytest.mark.parametrize("max_iter", [0, 1, 2])
@pytest.mark.parametrize("shape", [(2000, 10), (400, 600)], ids=["tall", "wide"])
def test_early_stop_warns_and_its_gap_is_true(name, max_iter, shape):
    model = clone(PROBLEMS[name]).set_params(max_iter=max_iter, tol=1e-13)
    X, y = data_of(model, *shape)
    with pytest.warns(ConvergenceWarning, match=f"duality gap is .* max_iter={max_iter}") as caught:
        model.fit(X, y)
    assert caught[0].filename == __file__
    assert (model.fit_status_, model.n_iter_) == (1, max_iter)
    found = objectives(model, X, y)
    best = objectives(clone(model).set_params(max_iter=1000, tol=1e-8).fit(X, y), X, y)
    assert found - best <= model.duality_gap_ * found


@problems
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 1: 0.5}], ids=str)
@pytest.mark.parametrize("classes", [2, 4])
def test_same_model_as_liblinear(name, class_weight, classes):
    model = clone(PROBLEMS[name]).set_params(intercept_scaling=2)
    if is_classifier(model):
        model.set_params(class_weight=class_weight)
    X, y = data_of(model, 100, 5, classes)
    weight = np.random.default_rng(0).uniform(0.2, 2, len(y))
    parameters = {
        key: value for key, value in model.get_params().items() if key not in ("n_jobs", "warm_start", "time_limit")
    }
    theirs = getattr(svm, type(model).__name__)(**parameters | {"tol": 1e-9, "max_iter": 10**6, "random_state": 0})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        theirs.fit(X, y, weight)
    assert_allclose(weights_of(model.fit(X, y, weight)), weights_of(theirs), atol=2e-3)


@problems
@pytest.mark.parametrize("unscaled", ["measurements", "pixels", "timestamps", "counts"])
def test_unscaled_data_converge_under_the_defaults(name, unscaled):
    rng = np.random.default_rng(0)
    X, y = load_breast_cancer(return_X_y=True)
    if unscaled == "pixels":
        X, y = load_digits(return_X_y=True)
        X, y = 16 * X, y % 2
    elif unscaled == "timestamps":
        X = np.column_stack([X, 1.7e9 + rng.uniform(0, 3e7, len(X))])
    elif unscaled == "counts":
        X = sp.hstack([sp.csr_array(X[:, :4]), sp.csr_array(rng.poisson(0.01, (len(X), 1500)) * 20.0)], "csr")
    model = clone(PROBLEMS[name]).fit(X, y)
    report = diagnose(model, X, y)
    assert report.primal_objective - report.dual_objective <= 1e-4 * report.primal_objective


@problems
@pytest.mark.parametrize("seed", range(40))
def test_random_problems(name, seed):
    rng = np.random.default_rng(seed)
    model = clone(PROBLEMS[name]).set_params(C=10 ** rng.uniform(-4, 2), fit_intercept=seed % 4 > 0)
    X, y = data_of(model, rng.integers(4, 300), rng.integers(1, 200), rng.integers(2, 4), rng.choice([1, 0.1]), seed)
    X = X @ sp.diags_array(10 ** rng.uniform(-2, rng.choice([0, 2]), X.shape[1]))
    rows = rng.integers(len(y), size=len(y) + 4)  # These repeat some rows.
    rows[:3] = 0, 1, 2
    X, y, weight = X[rows], y[rows], np.append([1, 1, 1], rng.choice([0, 0.5, 1, 7], len(rows) - 3))
    report = diagnose(model.fit(X, y, weight), X, y, weight)
    assert_allclose(report.primal_objective, objectives(model, X, y, weight), rtol=1e-9)
    assert (abs(report.primal_objective - report.dual_objective) <= 1e-4 * report.primal_objective).all()


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("features", [10, 500])
def test_tiny_c_gives_the_difference_of_the_class_sums(loss, features):
    """Here w = 0 is within tol of the objective, and would predict nothing."""
    X, y = data_of(LinearSVC(), 5000, features)
    model = LinearSVC(C=1e-12, loss=loss).fit(X, y)
    assert_allclose(model.coef_[0], 1e-12 * (1 + (loss != "hinge")) * (2 * y - 1) @ X, rtol=1e-3, atol=1e-14)


def test_far_outlier_does_not_loosen_the_fit():
    X, y = data_of(LinearSVR(), 20_000, 5)
    near, far = (LinearSVR().fit(X, np.append(y[:-1], outlier)) for outlier in (1e3, 1e10))
    assert_allclose(weights_of(far), weights_of(near), atol=5e-3)


def test_target_inside_the_tube_needs_no_weights():
    X, y = load_diabetes(return_X_y=True)
    model = LinearSVR(epsilon=1000).fit(X, y)
    assert not weights_of(model).any() and model.duality_gap_ == 0


def test_unreachable_tol_ends_with_a_warning():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="stopped making progress"):
        model = LinearSVC(loss="hinge", C=1e6, tol=1e-30, max_iter=10**30).fit(X * 1e3, y)
    assert model.duality_gap_ < 1e-2


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, sp.coo_matrix])
@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}, {"intercept_scaling": 50}], ids=str)
@pytest.mark.parametrize("classes", [2, 3])
def test_l1_min_c_is_where_the_first_weight_appears(storage, intercept, classes):
    X, y = data_of(LinearSVC(), 61, 5, classes)
    C = l1_min_c(storage(X), y, **intercept)
    below, above = (LinearSVC("l1", C=factor * C, **intercept).fit(X, y) for factor in (0.999, 1.001))
    assert not weights_of(below).any() and weights_of(above).any()
    for loss in "log", "squared_hinge":
        assert_allclose(l1_min_c(storage(X), y, loss=loss, **intercept), svm.l1_min_c(X, y, loss=loss, **intercept))


def test_l1_min_c_refuses_bad_input():
    with pytest.raises(ValueError, match="zero for every C"):
        l1_min_c([[1], [1]], [0, 1])
    with pytest.raises(ValueError, match="'loss' parameter"):
        l1_min_c([[1], [2]], [0, 1], loss="hinge")
    with pytest.raises(ValueError, match="inconsistent numbers"):
        l1_min_c([[1], [2]], [0, 1, 1])


@problems
def test_correlated_words_converge_without_a_factorisation(name, monkeypatch):
    """Common words make coordinate descent slow. With little memory, truncated Newton steps come to its aid."""
    monkeypatch.setattr("svm_ext._linear.train.LEAST_MEMORY", 20_000)
    rng = np.random.default_rng(0)
    X = sp.csr_array(1.0 * (rng.random((600, 900)) < 4 / np.arange(4, 904)))
    y = 1.0 * (X @ rng.standard_normal(900) + rng.standard_normal(600) > 0)
    model = clone(PROBLEMS[name]).fit(X, y)
    monkeypatch.undo()
    assert_allclose(objectives(model, X, y), objectives(clone(model).set_params(tol=1e-9).fit(X, y), X, y), rtol=1e-4)
    assert model.n_iter_ < 100
