"""A matrix or a function must be a kernel: symmetric, and the same in every batch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import ESTIMATORS, blobs, data_for, kernel_matrix, kkt_gaps
from scipy.spatial.distance import cdist

from svm_ext import SVC, SVR, OneClassSVM
from svm_ext._core.kernels.matrix_kernel import asymmetry

estimators = pytest.mark.parametrize("estimator", ESTIMATORS)
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 127, 129, 300]


@pytest.fixture(params=["one call", "tiles"])
def callables(request):
    if request.param == "tiles":
        request.getfixturevalue("tiled_callables")


@pytest.fixture(params=["matrix", "one call", "tiles"])
def fit_to_matrix(request):
    """Fit a model to K, either as it is or through a function that looks its values up."""
    if request.param == "tiles":
        request.getfixturevalue("tiled_callables")

    def fit(model, K, y):
        if request.param == "matrix":
            return model.set_params(kernel="precomputed").fit(K, y)
        model.set_params(kernel=lambda A, B: K[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))])
        return model.fit(np.arange(len(K), dtype=float)[:, None], y)

    return fit


def symmetric(size):
    A = np.random.default_rng(size).standard_normal((size, size))
    return A + A.T


def places(size):
    """Return all places of a small matrix. Of a large one, return those near its edges and some others."""
    lines = range(size) if size < 20 else [0, 1, size // 3, size // 2, size - 9, size - 2, size - 1]
    return [(i, j) for i in lines for j in lines]


@pytest.mark.usefixtures("instruction_set")
def test_asymmetry_matches_numpy(pool):
    for size in SIZES:
        K = np.random.default_rng(size).standard_normal((size, size))
        assert asymmetry(K, pool) == abs(K - K.T).max() / abs(K).max()
        assert asymmetry(symmetric(size), pool) == asymmetry(0 * K, pool) == 0


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("value", [0.123, -50, np.nan, np.inf, -np.inf])
def test_asymmetry_sees_one_entry_in_any_place(pool, value):
    for size in SIZES:
        original = symmetric(size)
        for i, j in places(size):
            K = original.copy()
            K[i, j] = value
            if np.isfinite(value):
                assert asymmetry(K, pool) == abs(K - K.T).max() / abs(K).max(), (size, i, j)
            else:
                assert not np.isfinite(asymmetry(K, pool)), (size, i, j)
                K[j, i] = value
                assert not np.isfinite(asymmetry(K, pool)), (size, i, j)


def test_asymmetry_needs_a_square_matrix(pool):
    with pytest.raises(ValueError, match="square"):
        asymmetry(np.ones((3, 4)), pool)


@estimators
@pytest.mark.parametrize("fault", ["normalised rows", "one triangle", "slightly skewed"])
def test_an_asymmetric_kernel_is_refused(fit_to_matrix, estimator, fault):
    X, y = data_for(estimator, 260)
    K = kernel_matrix("rbf", X, X, 0.2)
    faulty = {
        "normalised rows": K / K.sum(axis=1, keepdims=True),
        "one triangle": np.tril(K),
        "slightly skewed": K + 0.002 * (X[:, :1] - X[:, 0]),
    }
    with pytest.raises(ValueError, match="symmetric"):
        fit_to_matrix(estimator(), faulty[fault], y)


def test_one_asymmetric_entry_of_a_matrix_is_refused():
    X, y = blobs(333)
    K = kernel_matrix("rbf", X, X, 0.2)
    K[331, 70] += 0.05
    with pytest.raises(ValueError, match="symmetric"):
        SVC(kernel="precomputed").fit(K, y)


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [(SVC, {"C": 1}), (SVC, {"C": 3e4}), (SVR, {"C": 1}), (SVR, {"C": 3000}), (OneClassSVM, {"tol": 1e-7})],
    ids=["SVC", "SVC with a large C", "SVR", "SVR with a large C", "OneClassSVM"],
)
def test_asymmetry_from_float32_is_accepted_and_the_gap_is_that_of_the_given_matrix(
    fit_to_matrix, estimator, parameters
):
    X, y = data_for(estimator, 280)
    K = kernel_matrix("rbf", X, X, 0.3) * (1 + 2e-7 * np.random.default_rng(1).uniform(-1, 1, (280, 280)))
    model = fit_to_matrix(estimator(**parameters), K, y)
    gap = kkt_gaps(model, K, y)
    assert gap <= model.tol
    assert_allclose(model.kkt_gap_, gap, rtol=0, atol=1e-4 * model.tol)


def median_bandwidth(A, B):
    distances = cdist(A, B, "sqeuclidean")
    return np.exp(-distances / np.median(distances))


def centred_on_the_batch(A, B):
    return (A - A.mean(axis=0)) @ (B - B.mean(axis=0)).T


def scaled_by_the_largest_value(A, B):
    return A @ B.T / abs(A @ B.T).max()


def ridge_by_position(A, B):
    return kernel_matrix("rbf", A, B) + 0.1 * np.eye(len(A), len(B))


@pytest.mark.usefixtures("callables")
@pytest.mark.parametrize("estimator", [SVC, SVR, OneClassSVM])
@pytest.mark.parametrize(
    "kernel", [median_bandwidth, centred_on_the_batch, scaled_by_the_largest_value, ridge_by_position]
)
def test_a_function_that_reads_its_batch_is_refused(estimator, kernel):
    with pytest.raises(ValueError, match="batch"):
        estimator(kernel=kernel).fit(*data_for(estimator, 230))


@pytest.mark.usefixtures("callables")
def test_a_function_that_computes_in_float32_is_accepted():
    def kernel(A, B):
        A, B = A.astype(np.float32), B.astype(np.float32)
        return np.exp(-0.05 * ((A * A).sum(axis=1)[:, None] - 2 * A @ B.T + (B * B).sum(axis=1)))

    X, y = blobs(300, features=20)
    expected = SVC(gamma=0.05).fit(X, y).decision_function(X)
    assert_allclose(SVC(kernel=kernel).fit(X, y).decision_function(X), expected, atol=5e-3)


@pytest.mark.usefixtures("callables")
@pytest.mark.parametrize(
    ("estimator", "classes", "parameters"),
    [(SVC, 2, {"C": 1000}), (SVC, 9, {}), (SVC, 2, {"probability": True}), (SVR, 2, {"C": 30}), (OneClassSVM, 2, {})],
)
def test_a_function_whose_matrix_fits_the_cache_gives_each_value_about_once(estimator, classes, parameters):
    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return kernel_matrix("rbf", A, B, 0.3)

    sizes, (X, y) = [], data_for(estimator, 700, classes)
    estimator(kernel=kernel, **parameters).fit(X, y)
    assert sum(sizes) <= 1.1 * len(X) ** 2  # The checks on the function ask for a few values more.
