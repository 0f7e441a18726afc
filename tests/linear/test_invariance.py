"""Only the problem matters: not threads, storage, batches, starts, or how a weight is written."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import PROBLEMS, data_of, objectives, weights_of
from numpy.testing import assert_allclose, assert_array_equal
from reference import output
from sklearn.base import clone

from svm_ext import LinearSVC

problems = pytest.mark.parametrize("name", PROBLEMS)
shapes = pytest.mark.parametrize("shape", [(90, 7), (40, 200)], ids=["tall", "wide"])


def long_indices(X):
    X = sp.csr_array(X, copy=True)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def shuffled_halves(X):
    """Each entry is stored twice, with half its value, in no order."""
    X = sp.csr_array(X)
    order = np.lexsort([np.random.default_rng(0).random(2 * X.nnz), X.tocoo().row.repeat(2)])
    return sp.csr_array((X.data.repeat(2)[order] / 2, X.indices.repeat(2)[order], 2 * X.indptr), X.shape)


STORAGES = {
    "float32": lambda X: X.astype(np.float32),
    "int16": lambda X: X.astype(np.int16),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f4"),
    "list": np.ndarray.tolist,
    "csr": sp.csr_matrix,
    "csc": sp.csc_array,
    "csr of float32": lambda X: sp.csr_array(X, dtype=np.float32),
    "csr of int64": lambda X: sp.csr_array(X, dtype=np.int64),
    "long indices": long_indices,
    "duplicates": shuffled_halves,
}


@problems
@pytest.mark.parametrize(("shape", "density"), [((6000, 30), 1), ((700, 300), 1), ((2000, 900), 0.03)], ids=str)
@pytest.mark.parametrize("classes", [2, 11])
def test_threads_change_no_bit(name, shape, density, classes):
    X, y = data_of(PROBLEMS[name], *shape, classes, density)
    one, three = (clone(PROBLEMS[name]).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(weights_of(one), weights_of(three))
    assert_array_equal(one.duality_gap_, three.duality_gap_)
    assert_array_equal(output(one, X), output(three, X))


@problems
@pytest.mark.parametrize("shape", [(90, 7), (40, 200), (1500, 120)], ids=str)
@pytest.mark.parametrize("storage", STORAGES)
def test_storage_does_not_matter(name, shape, storage):
    X, y = data_of(PROBLEMS[name], *shape, classes=3, density=0.15)
    X = np.ceil(3 * X.toarray())
    given = STORAGES[storage](X)
    arrays = [given.data, given.indices, given.indptr] if sp.issparse(given) else [np.asarray(given)]
    for array in arrays:
        array.setflags(write=False)
    model, expected = (clone(PROBLEMS[name]).set_params(tol=1e-9).fit(rows, y) for rows in (given, X))
    assert_allclose(objectives(model, X, y), objectives(expected, X, y), rtol=2e-9)
    for fitted in model, expected:
        assert_allclose(output(fitted, given), np.squeeze(X @ fitted.coef_.T + fitted.intercept_), atol=1e-12)


@pytest.mark.parametrize("storage", ["float32", "csr of float32", "long indices", "duplicates"])
def test_data_are_not_copied(storage):
    X, y = data_of(LinearSVC(), 2000, 1000)
    X = STORAGES[storage](X)
    tracemalloc.start()
    LinearSVC(C=0.01).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 1000


@pytest.mark.parametrize("classes", [2, 3, 8, 9, 21])
@pytest.mark.parametrize("features", [1, 5, 37])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("storage", [np.asarray, STORAGES["float32"], sp.csr_array, long_indices])
def test_values_follow_the_formula_in_any_batch(classes, features, order, storage, instruction_set):
    X, y = data_of(LinearSVC(), 200, features, classes)
    X = X.astype(np.float32).astype(float) * (abs(X) > 0.05)
    model = LinearSVC().fit(X, y)
    model.coef_ = np.array(model.coef_, order=order)
    values = model.decision_function(storage(X))
    assert_allclose(values, np.squeeze(X @ model.coef_.T + model.intercept_), atol=1e-13)
    for rows in slice(0, 1), slice(7, 9), slice(195, 200):
        assert_array_equal(model.decision_function(storage(X[rows])), values[rows])


@problems
@shapes
def test_a_weight_is_a_repetition(name, shape):
    model = clone(PROBLEMS[name]).set_params(tol=1e-12)
    if "regression" not in name:
        model.set_params(class_weight="balanced")
    X, y = data_of(model, *shape, classes=3)
    weight = np.arange(1, len(y) + 1) % 4
    repeated = clone(model).fit(X.repeat(weight, axis=0), y.repeat(weight))
    assert_allclose(weights_of(model.fit(X, y, weight)), weights_of(repeated), atol=1e-6)


@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("by", ["class", "sample"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_class_without_weight_is_left_out_and_never_predicted(classes, by, fit_intercept):
    X, y = data_of(LinearSVC(), 120, 5, classes)
    factors = dict(enumerate([2.0, 0.0, 1.0, 1.0][:classes]))
    model = LinearSVC(fit_intercept=fit_intercept, class_weight=factors | ({1: 1} if by == "sample" else {}))
    model.fit(X, y, 1.0 * (y != 1) if by == "sample" else None)
    without = LinearSVC(fit_intercept=fit_intercept, class_weight=factors).fit(X[y != 1], y[y != 1])
    queries = np.random.default_rng(0).standard_normal((2000, 5)) * np.logspace(-2, 3, 2000)[:, None]
    assert model.classes_.tolist() == list(range(classes))
    assert_array_equal(model.predict(queries), without.predict(queries))
    assert_allclose(model.coef_[-1], without.coef_[-1], atol=1e-7)


@problems
@pytest.mark.parametrize(("shape", "density"), [((3000, 20), 1), ((1500, 2000), 0.02)], ids=str)
def test_warm_start_reaches_the_same_optimum(name, shape, density):
    X, y = data_of(PROBLEMS[name], *shape, 3, density)
    warm = clone(PROBLEMS[name]).set_params(warm_start=True, intercept_scaling=3)
    for C in 0.1, 5, 0.5:
        cold = clone(warm).set_params(C=C).fit(X, y)
        assert_allclose(objectives(warm.set_params(C=C).fit(X, y), X, y), objectives(cold, X, y), rtol=1e-4)
    assert warm.fit(X, y).n_iter_ <= cold.n_iter_ - (density == 1)


@problems
def test_warm_start_survives_other_data_and_bad_weights(name):
    model = clone(PROBLEMS[name]).set_params(warm_start=True)
    for features, classes, factor in (4, 2, 1), (4, 3, 1), *((300, 3, factor) for factor in (1e9, 1e200, np.nan, 1)):
        X, y = data_of(model, 40, features, classes)
        assert_allclose(objectives(model.fit(X, y), X, y), objectives(clone(model).fit(X, y), X, y), rtol=1e-4)
        model.coef_ = model.coef_ * factor


@problems
def test_little_memory_changes_only_the_route(name, monkeypatch):
    """The classes then take turns, and conjugate gradients replace the factorisations."""
    X, y = data_of(PROBLEMS[name], 600, 60, classes=4)
    X *= np.logspace(0, 1.5, 60)
    expected = objectives(clone(PROBLEMS[name]).fit(X, y), X, y)
    monkeypatch.setattr("svm_ext._linear.train.LEAST_MEMORY", 1000)
    monkeypatch.setattr("svm_ext._linear.train.MEMORY_SHARE", 0)
    assert_allclose(objectives(clone(PROBLEMS[name]).fit(X, y), X, y), expected, rtol=1e-4)
