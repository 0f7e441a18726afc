"""The quick routes of prediction give what the formula gives."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, gram

from svm_ext import SVC, SVR
from svm_ext._model.float32_labels import Float32Labels

KERNELS = [
    {"kernel": "rbf", "gamma": 0.1},
    {"kernel": "poly", "gamma": 0.1, "coef0": 1},
    {"kernel": "poly", "gamma": 0.1, "coef0": -0.1, "degree": 2},
    {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5},
]


@pytest.fixture
def sure(monkeypatch):
    """Which rows the float32 short cut decided, for each call."""

    def winners(*arguments):
        found = original(*arguments)
        seen.append(found >= 0)
        return found

    seen, original = [], Float32Labels.winners
    monkeypatch.setattr(Float32Labels, "winners", winners)
    return seen


def winners_in_float64(model, X):
    values = model.decision_function(X)
    return (values >= 0) * 1 if values.ndim == 1 else values.argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("parameters", KERNELS)
def test_labels_are_exact_however_near_the_boundary(sure, parameters, classes):
    X, y = blobs(1500, classes, features=10)
    model = SVC(break_ties=True, **parameters).fit(X, y)
    first = winners_in_float64(model, X) == 0
    inside, outside = X[first][:200], X[~first][:200]
    for _ in range(50):
        middle = (inside + outside) / 2
        is_inside = (winners_in_float64(model, middle) == 0)[:, None]
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    queries = np.r_[inside, outside, X]
    assert_array_equal(model.predict(queries), winners_in_float64(model, queries))
    assert not sure[0][:400].any() and sure[0][400:].mean() > 0.8


@pytest.mark.parametrize("unit", [1e-50, 1e5, 1e15, 1e50])
@pytest.mark.parametrize("parameters", KERNELS)
def test_queries_beyond_the_range_of_float32(parameters, unit):
    X, y = blobs(1500, features=10)
    model = SVC(**parameters).fit(X, y)
    X[::7] *= unit
    assert_array_equal(model.predict(X), winners_in_float64(model, X))


@pytest.mark.parametrize("store", [sp.csr_array, dense])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_linear_model_of_sparse_data_whose_weights_are_dense(classes, store):
    rng = np.random.default_rng(0)
    X, queries = (sp.csr_array(rng.random((400, 900)) * (rng.random((400, 900)) < 0.01)) for _ in range(2))
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, np.arange(400) % classes)
    assert model.coef_.nnz > 0.5 * np.prod(model.coef_.shape)
    expected = dense(queries @ model.coef_.T) + model.intercept_
    assert_allclose(model.decision_function(store(queries)).reshape(expected.shape), expected, atol=1e-12)


def test_sparse_queries_to_a_model_whose_origin_has_moved():
    rng = np.random.default_rng(0)
    X = 1.0 - (rng.random((300, 400)) < 0.05)
    model, queries = SVR(gamma=0.002).fit(X, X[:, :9].sum(axis=1)), sp.csr_array(np.tile(np.eye(400), (30, 1)))
    expected = gram(model, np.eye(400), model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.predict(queries), np.tile(expected, 30))


@pytest.mark.parametrize("parameters", KERNELS)
def test_coefficients_that_underflow_in_float32(parameters):
    X, y = blobs(700, apart=0.5)
    model, queries = SVC(C=1e-44, **parameters).fit(X, y), blobs(2000, apart=0, seed=1)[0]
    assert_array_equal(model.predict(queries), winners_in_float64(model, queries))
