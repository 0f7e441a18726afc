"""float32, uint8 and Boolean data give the model of their float64 copy, and no such copy is made."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS, MORE_KERNELS, blobs, gram, kkt_gaps

from svm_ext import SVC, SVR, diagnose

dtypes = pytest.mark.parametrize("dtype", [np.float32, np.uint8, bool, np.int16, np.float16])


def narrow(n, features, dtype, zeros, classes=2):
    X, y = blobs(n, classes, features)
    X = abs(X) * (np.random.default_rng(0).random(X.shape) > zeros)
    X = (X > 0.7 if dtype is bool else X if np.dtype(dtype).kind == "f" else 3 * X).astype(dtype)
    X.setflags(write=False)
    return X, y


@dtypes
@pytest.mark.parametrize("kernel", KERNELS + MORE_KERNELS)
@pytest.mark.parametrize(("n", "features", "zeros"), [(60, 5, 0), (450, 90, 0), (450, 90, 0.9)])
def test_same_bits_as_in_float64(dtype, kernel, n, features, zeros):
    X, y = narrow(n, features, dtype, zeros)
    wide = X.astype(float)
    model, expected = (SVC(kernel=kernel, gamma=2.0**-11, C=0.5).fit(rows, y) for rows in (X, wide))
    assert model.support_vectors_.dtype == np.float64
    assert_array_equal(model.support_vectors_, expected.support_vectors_)
    assert_array_equal(model.dual_coef_, expected.dual_coef_)
    assert_array_equal(model.decision_function(X), expected.decision_function(wide))
    assert_array_equal(model.predict(X), expected.predict(wide))
    assert_allclose(diagnose(model, X, y).kkt_gap, model.kkt_gap_, atol=1e-9)


@dtypes
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
def test_features_far_from_zero(dtype, kernel, instruction_set):
    X, y = narrow(300, 9, dtype, 0, classes=3)
    X = np.column_stack([X, np.full(len(X), 250, dtype), X[:, 0] + np.array(200, dtype)])
    model = SVC(kernel=kernel, gamma=0.05, probability=True).fit(X, y)
    assert kkt_gaps(model, gram(model, X, X), y).max() <= model.tol
    assert_allclose(model.predict_proba(X), model.predict_proba(X.astype(float)), atol=1e-12)


@dtypes
def test_the_default_gamma_is_computed_in_float64(dtype):
    X, y = narrow(100, 4, dtype, 0)
    X = X + np.array(200, dtype)
    model, expected = (SVR(tol=1e-9).fit(rows, y) for rows in (X, X.astype(float)))
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-7)


def test_float32_that_would_overflow_its_own_sums():
    X, y = blobs(200)
    X = (X * 1e37).astype(np.float32)
    assert_allclose(SVC().fit(X, y).decision_function(X), SVC().fit(X / 1e37, y).decision_function(X / 1e37), atol=0.01)


@pytest.mark.parametrize(("dtype", "zeros"), [(np.float32, 0), (np.uint8, 0), (bool, 0.95)])
@pytest.mark.parametrize("kernel", ["rbf", "tanimoto"])
def test_no_float64_copy_is_made(dtype, zeros, kernel):
    X, y = narrow(6000, 300, dtype, zeros)
    X, y = X.copy(), np.random.default_rng(0).permutation(y)
    X[:, :40] = (y[:, None] == np.arange(40) % 2) * 9  # Few rows then become support vectors.
    tracemalloc.start()
    model = SVC(kernel=kernel, C=10).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - model.support_vectors_.nbytes < 7 * X.size
