"""Points on a grid are multiplied in int16."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import gram, kernel_matrix, kkt_gaps

from svm_ext import SVC
from svm_ext._core.simd import loops as simd
from svm_ext._kernels.spec import KernelSpec
from svm_ext._kernels.training import training_kernels

pytestmark = pytest.mark.usefixtures("instruction_set")
FORMS = {
    "bytes": lambda X: X.astype(np.uint8),
    "scaled": lambda X: X / 255,
    "float32": lambda X: (X / 255).astype(np.float32),
    "signed": lambda X: X / 127.5 - 1,
}


def pixels(count=700, width=97):
    rng, y = np.random.default_rng(0), np.arange(count) % 3
    return (rng.integers(0, 200, (count, width)) + 55 * (np.arange(width) % 3 == y[:, None])).astype(float), y


def float32_kernel(spec, X, pool):
    return training_kernels(spec, X, np.arange(len(X)), sums_to_zero=True, with_float32=True, pool=pool)


@pytest.mark.parametrize("width", [64, 97])
@pytest.mark.parametrize("kind", ["rbf", "poly", "sigmoid", "tanimoto"])
@pytest.mark.parametrize("form", FORMS)
def test_values_are_within_their_bound(pool, form, kind, width):
    X, rows = FORMS[form](pixels(width=width)[0]), np.arange(700)
    spec = KernelSpec(kind, 1 / (width * np.mean(X.astype(float) ** 2)), 0.5, 2)
    kernels = float32_kernel(spec, X, pool)
    if simd.current() != "baseline" and (form != "signed" or kind == "rbf"):
        assert kernels.float32.rows.values.dtype == np.int32
    error = abs(kernels.float32.values(pool, rows, rows) - kernel_matrix(kind, X, X, *spec[1:]))
    assert (error <= np.finfo(np.float32).eps * np.outer(kernels.errors.bound, kernels.errors.bound)).all()
    assert error.max() < 2e-6


@pytest.mark.parametrize("stray", [0.5, 1e-3, 40_000, 1e30])
def test_one_value_off_the_grid_or_beyond_it_means_float32(pool, stray):
    X = pixels()[0]
    X[601, 5] += stray
    kernel = float32_kernel(KernelSpec("rbf", 1e-6), X, pool).float32
    assert kernel is None or kernel.rows.values.dtype == np.float32


def test_sums_that_would_overflow_int32_mean_float32(pool):
    X = np.random.default_rng(0).integers(-9000, 9000, (700, 100)).astype(float)
    X[:, :3] = np.arange(700)[:, None] % 3
    assert float32_kernel(KernelSpec("poly", 1e-9, 1, 2), X, pool).float32.rows.values.dtype == np.float32


@pytest.mark.parametrize("form", FORMS)
def test_fits_are_optimal_and_labels_are_those_of_float64(form):
    X, y = pixels(1500)
    X, y[::3] = FORMS[form](X), y[1::3]
    y[::7] = 0
    model = SVC(C=3, gamma=1 / (97 * X.astype(float).var())).fit(X, y)
    gaps = kkt_gaps(model, gram(model, X, X), y)
    assert gaps.max() <= model.tol
    assert_allclose(model.kkt_gap_, gaps, atol=1e-9)
    for queries in X, X + np.random.default_rng(1).normal(0, 0.3 * X.std(), X.shape):
        in_small_batches = np.concatenate([model.predict(part) for part in np.split(queries, 5)])
        assert_array_equal(model.predict(queries), in_small_batches)
