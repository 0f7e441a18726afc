"""Each vector routine against NumPy, on every instruction set that the processor has."""

from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, KERNELS, data_for, gram, kernel_matrix, kkt_gaps

from svm_ext._core.kernels.formula_kernel import FormulaKernel, LinearKernel
from svm_ext._core.kernels.matrix_kernel import MatrixKernel
from svm_ext._core.kernels.points import Points
from svm_ext._core.prediction.expansion import QueryExpansion, TiledExpansion
from svm_ext._core.prediction.readouts import Values, Votes

pytestmark = pytest.mark.usefixtures("instruction_set")
precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])
storages = pytest.mark.parametrize("common", [None, 1, 0.3, 0], ids=["dense", "common", "mixed", "rare"])

# Rows, columns and features on either side of every vector, tile and panel width.
SHAPES = [(1, 1, 1), (5, 3, 2), (6, 16, 7), (7, 17, 16), (13, 63, 17), (2, 65, 33), (25, 131, 500), (3, 2100, 9)]


def scattered(n, features, dtype, seed=0):
    """Points of about unit length, with many zeros. The middle one of several is empty."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, features)) * (rng.random((n, features)) < 0.6) / features**0.5
    X[n // 2] *= n < 3
    return X.astype(dtype)


def points(X, pool, common=None, kind="linear"):
    """Dense, or else sparse with this share of the features counted as common."""
    n, width = X.shape
    if common is None:
        bounds = np.arange(n + 1, dtype=np.int64) * width
        stored = Points(X.ravel(), None, bounds[:-1], bounds[1:], width)
    else:
        X = sp.csr_array(X)
        bounds = X.indptr.astype(np.int64)
        stored = Points(X.data, X.indices.astype(np.int32), bounds[:-1], bounds[1:], width, int(common * width))
    stored.measure(kind, pool)
    return stored


def matrix(pool, kind, A, B, common=None, gamma=1.0, coef0=0.0, degree=3):
    kernel = FormulaKernel((kind, gamma, coef0, degree), points(A, pool, common, kind), points(B, pool, common, kind))
    return kernel.values(pool, np.arange(len(A)), np.arange(len(B)))


@precisions
@storages
def test_norms(pool, dtype, common):
    for _, n, features in SHAPES:
        X = scattered(n, features, dtype)
        assert_allclose(points(X, pool, common).norms, (X.astype(float) ** 2).sum(1), rtol=16 * np.finfo(dtype).eps)


@precisions
@storages
@pytest.mark.parametrize("kind", [*KERNELS, "laplacian", "chi2", "tanimoto", "intersection"])
def test_blocks_and_their_weighted_sums(pool, kind, dtype, common):
    rng, rounding = np.random.default_rng(0), 32 * np.finfo(dtype).eps
    for n_rows, n_columns, features in SHAPES:
        A, B = scattered(n_rows, features, dtype, 1), scattered(n_columns + 4, features, dtype, 2)
        A, B = (abs(A), abs(B)) if kind in ("chi2", "intersection") else (A, B)
        rows, columns = rng.integers(len(A), size=n_rows), np.sort(rng.integers(len(B), size=n_columns))
        kernel = FormulaKernel((kind, 0.7, 0.3, 3), points(A, pool, common, kind), points(B, pool, common, kind))
        K, beta = kernel_matrix(kind, A[rows], B[columns], 0.7, 0.3), rng.standard_normal(n_rows)
        values, error = kernel.values(pool, rows, columns), rounding * max(1, abs(K).max())
        assert values.dtype == dtype
        assert_allclose(values, K, rtol=0, atol=error)
        assert_allclose(kernel.times(pool, rows, beta, columns), beta @ K, rtol=0, atol=error * abs(beta).sum())


@precisions
@storages
def test_linear_sums_through_w(pool, dtype, common):
    rng = np.random.default_rng(0)
    for n_rows, n_columns, features in SHAPES:
        X = scattered(n_columns + 4, features, dtype)
        rows, columns = rng.integers(len(X), size=n_rows), np.sort(rng.integers(len(X), size=n_columns))
        beta = rng.standard_normal(n_rows)
        sums = LinearKernel(points(X, pool, common)).times(pool, rows, beta, columns)
        error = 32 * np.finfo(dtype).eps * abs(beta).sum()
        assert_allclose(sums, beta @ kernel_matrix("linear", X[rows], X[columns]), rtol=0, atol=error)


@precisions
@storages
@pytest.mark.parametrize("kind", ["rbf", "laplacian", "chi2", "tanimoto"])
def test_a_value_does_not_depend_on_its_place_in_a_tile(pool, dtype, common, kind):
    X = abs(scattered(150, 21, dtype))
    whole = matrix(pool, kind, X, X, common)
    assert_array_equal(whole, whole.T)
    assert_array_equal(whole.diagonal(), 1)
    for rows, columns in [(slice(7, 8), slice(149, 150)), (slice(3, 50, 5), slice(1, 150, 2))]:
        assert_array_equal(matrix(pool, kind, X[rows].copy(), X[columns].copy(), common), whole[rows, columns])


@precisions
def test_exp_is_accurate_until_it_is_negligible(pool, dtype):
    info, negligible = np.finfo(dtype), 1e-18 if dtype is np.float32 else 1e-307
    x = np.sqrt(np.r_[0, np.geomspace(1e-12, -np.log(negligible), 4000)]).astype(dtype)[:, None]
    exponent = x[:, 0].astype(float) ** 2
    values = matrix(pool, "rbf", x[:1], x)[0]
    assert np.all(abs(values / np.exp(-exponent) - 1) <= info.eps * (4 + 2 * exponent))  # the exponent is rounded too
    beyond = matrix(pool, "rbf", x[:1], np.geomspace(28, 1e15, 100, dtype=dtype)[:, None])
    assert np.all((beyond >= 0) & (beyond <= negligible))


@precisions
def test_tanh_is_accurate_from_zero_to_saturation(pool, dtype):
    x = np.geomspace(1e-15, 1e15, 4000)
    x = np.r_[-x, 0, x].astype(dtype)
    values = matrix(pool, "sigmoid", np.ones((1, 1), dtype), x[:, None])[0]
    assert_allclose(values, np.tanh(x.astype(float)), rtol=8 * np.finfo(dtype).eps)


@precisions
def test_powers(pool, dtype):
    x = np.linspace(-2, 2, 37, dtype=dtype)
    for degree in [0, 1, 2, 3, 4, 5, 8, 15, 33]:
        values = matrix(pool, "poly", np.ones((1, 1), dtype), x[:, None], degree=degree)[0]
        assert_allclose(values, x.astype(float) ** degree, rtol=degree * np.finfo(dtype).eps)


@storages
@pytest.mark.parametrize("distance", [1e2, 1e5, 1e9])
def test_rbf_far_from_the_origin(pool, common, distance):
    X = scattered(70, 5, np.float64)
    X[:, 1] += distance * (np.arange(70) % 3 - 1)  # three clusters, so no one origin would suit
    assert_allclose(matrix(pool, "rbf", X, X, common), kernel_matrix("rbf", X, X), rtol=0, atol=1e-11)


@storages
@pytest.mark.parametrize("kind", [TiledExpansion, QueryExpansion])
@pytest.mark.parametrize("sizes", [[1], [12], [29], [13, 14], [5, 0, 31, 1], [2] * 19])
def test_expansion(pool, common, kind, sizes):
    rng, count, n_columns = np.random.default_rng(0), sum(sizes), max(1, len(sizes) - 1)
    coefficients = rng.standard_normal((count, n_columns)) * (rng.random((count, n_columns)) < 0.7)
    vectors, label = rng.permutation(count).astype(np.int32), np.arange(len(sizes)).repeat(sizes)
    pairs = combinations(range(len(sizes)), 2)
    by_pair = [coefficients[:, j - 1] * (label == i) + coefficients[:, i] * (label == j) for i, j in pairs]
    mixture = np.transpose(by_pair) if by_pair else coefficients
    intercept = rng.standard_normal(mixture.shape[1])
    expansion, A = kind(vectors, coefficients, sizes, intercept), scattered(count, 11, np.float64)
    for n in [1, 9, 64, 333]:
        B = scattered(n, 11, np.float64, seed=n)
        kernel = FormulaKernel(("rbf", 1, 0, 0), points(A, pool, common, "rbf"), points(B, pool, common, "rbf"))
        values = expansion.evaluate(kernel, np.arange(n), Values(n, len(intercept)), pool)
        assert_allclose(values, kernel_matrix("rbf", B, A[vectors]) @ mixture + intercept, rtol=0, atol=1e-13)


@pytest.mark.parametrize("rank", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_votes(pool, rank):
    values, rank = np.random.default_rng(0).integers(-2, 3, (6, 77)) / 2, np.array(rank, np.intp)
    identity = TiledExpansion(np.arange(6, dtype=np.int32), np.ones((6, 1)), None, np.zeros(6))
    kernel = MatrixKernel(values.ravel(), 77 * np.arange(6), np.arange(77))
    first, second = np.triu_indices(4, 1)
    first_wins = np.where(values.T == 0, rank[first] > rank[second], values.T > 0)
    winners = np.where(first_wins, first, second)
    votes = identity.evaluate(kernel, np.arange(77), Votes(77, rank, False), pool)
    assert_array_equal(votes, (winners[:, :, None] == np.arange(4)).sum(axis=1))


@pytest.mark.parametrize("n", [6, 17, 65, 160, 161, 701])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_smo_reaches_the_optimum(estimator, n):
    X, y = data_for(estimator, n)
    model = estimator(gamma=0.4).fit(X, y)
    assert kkt_gaps(model, gram(model, X, X), y).max() <= model.tol
