"""A warm start changes the work, and never the optimum."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, blobs, data_for, gram, kernel_matrix, kkt_gaps, output
from sklearn.base import clone

from svm_ext import SVC, SVR, NuSVC, NuSVR

TIGHT = {"gamma": 0.5, "tol": 1e-7, "warm_start": True}
CHANGES = [
    *[
        (name, value)
        for name, values in [("C", [0.02, 30]), ("nu", [0.35, 0.9]), ("epsilon", [0, 0.6])]
        for value in values
    ],
    ("gamma", 3.0),
    ("kernel", "poly"),
    ("class_weight", {0: 2.0}),
]
estimators = pytest.mark.parametrize("kind", ESTIMATORS)


def assert_refits_to_the_cold_optimum(model, X, y, weight=None):
    cold = clone(model).fit(X, y, weight)
    model.fit(X, y, weight)
    assert kkt_gaps(model, gram(model, X, X), y, weight).max() <= model.tol
    assert_allclose(output(model, X), output(cold, X), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "classes", "name", "value"),
    [
        (kind, classes, name, value)
        for kind, classes in [*((kind, 2) for kind in ESTIMATORS), (SVC, 4), (NuSVC, 4)]
        for name, value in CHANGES
        if name in kind().get_params()
    ],
)
def test_changed_parameter(kind, classes, name, value):
    X, y = data_for(kind, classes=classes)
    model = kind(coef0=1.0, **TIGHT).fit(X, y)
    assert_refits_to_the_cold_optimum(model.set_params(**{name: value}), X, y)


@estimators
@pytest.mark.parametrize(
    "change", ["weights", "appended", "dropped", "shuffled", "unrelated", "features", "classes", "sparse", "large"]
)
def test_changed_data(kind, change):
    X, y = data_for(kind, classes=3)
    rng = np.random.default_rng(1)
    order = rng.permutation(len(y))
    data = {
        "weights": (X, y, rng.integers(0, 4, len(y))),
        "appended": [np.concatenate(parts) for parts in zip((X, y), data_for(kind, 40, 3, seed=1), strict=True)],
        "dropped": (X[:50], y[:50]),
        "shuffled": (X[order], y[order]),
        "unrelated": data_for(kind, classes=3, seed=2),
        "features": data_for(kind, classes=3, features=7),
        "classes": data_for(kind, classes=2),
        "sparse": (sp.csr_array(X), y),
        "large": data_for(kind, 900, 3),
    }[change]
    model = kind(**TIGHT).fit(X, y)
    assert_refits_to_the_cold_optimum(model, *data)
    assert_refits_to_the_cold_optimum(model, X, y)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_class_that_loses_and_regains_its_weight(kind):
    X, y = blobs(classes=3)
    model = kind(**TIGHT).fit(X, y)
    for weight in (y != 1) * 1.0, None:
        assert_allclose(output(model.fit(X, y, weight), X), output(clone(model).fit(X, y, weight), X), atol=1e-4)


@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR])
def test_path_to_the_hard_margin_and_back(kind):
    X, y = data_for(kind, 40)
    model = kind(**TIGHT)
    for C in 1, np.inf, 1e-3:
        model.set_params(C=C)
        assert_allclose(output(model.fit(X, y), X), output(clone(model).fit(X, y), X), atol=1e-4)


@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR])
def test_linear_path(kind):
    X, y = data_for(kind, 700)
    model = kind(kernel="linear", **TIGHT)
    for C in 0.01, 1, 100, 0.1:
        assert_refits_to_the_cold_optimum(model.set_params(C=C), X, y)


def test_start_without_support_vectors():
    X, y = data_for(SVR)
    model = SVR(epsilon=100, **TIGHT).fit(X, y)
    assert len(model.support_) == 0
    assert_refits_to_the_cold_optimum(model.set_params(epsilon=0.1), X, y)


@estimators
@pytest.mark.parametrize("source", ["dense", "sparse", "precomputed", "callable"])
@pytest.mark.parametrize("classes", [2, 3])
def test_stored_solution_leaves_next_to_nothing_to_do(kind, source, classes):
    X, y = data_for(kind, classes=classes)
    X = {"sparse": sp.csr_array(X), "precomputed": kernel_matrix("rbf", X, X)}.get(source, X)
    kernel = {"precomputed": source, "callable": rbf}.get(source, "rbf")
    cold = kind(kernel=kernel, **TIGHT).fit(X, y)
    warm = pickle.loads(pickle.dumps(cold)).fit(X, y)
    assert np.sum(warm.n_iter_) <= np.sum(cold.n_iter_) / 10


def rbf(A, B):
    return kernel_matrix("rbf", A, B)


@estimators
def test_by_default_a_refit_is_cold(kind):
    X, y = data_for(kind)
    refitted, fresh = kind().fit(X + 1, y).fit(X, y), kind().fit(X, y)
    assert_array_equal(refitted.n_iter_, fresh.n_iter_)
    assert_array_equal(refitted.dual_coef_, fresh.dual_coef_)


@estimators
def test_last_models_arrays_are_not_written_to(kind):
    X, y = data_for(kind)
    model = kind(**TIGHT).fit(X, y)
    held, copied = model.dual_coef_, model.dual_coef_.copy()
    model.set_params(gamma=2.0).fit(X, y)
    assert_array_equal(held, copied)


def test_probabilities_are_those_of_a_cold_fit():
    X, y = blobs(classes=3)
    model = SVC(probability=True, random_state=0, **TIGHT).fit(X, y).set_params(C=5).fit(X, y)
    assert_allclose(model.predict_proba(X), clone(model).fit(X, y).predict_proba(X), atol=1e-4)
