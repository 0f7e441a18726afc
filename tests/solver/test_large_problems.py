"""What only large problems meet: merged rows, truncated sums, a start on a sample, and coordinate descent."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, blobs, data_for, dense, gram, kernel_matrix, kkt_gaps, output
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from svm_ext import SVC, SVR, NuSVC, OneClassSVM, SVMGridSearchCV, diagnose
from svm_ext._core.kernels.truncated_kernel import TruncatedKernel
from svm_ext._kernels.spec import KernelSpec
from svm_ext._kernels.training import training_kernels
from svm_ext._kernels.truncation import truncated


def assert_optimal_with_any_threads(model, X, y):
    """`diagnose` recomputes every row without the training kernels, and needs no matrix."""
    one, three = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(dense(one.dual_coef_), dense(three.dual_coef_))
    gap = diagnose(one, X, y).kkt_gap
    assert gap.max() <= model.tol
    assert_allclose(one.kkt_gap_, gap, atol=1e-8)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_copies_of_rows_share_their_coefficient(kind, storage):
    X, y = data_for(kind, 300, classes=3, features=60)
    X, rng = X * (abs(X) > 1.5), np.random.default_rng(0)
    rows, weight = rng.integers(0, 300, 1200), rng.integers(0, 3, 1200) * 0.37
    X, y = X[rows], y[rows]
    y[:100] = y[100:200]  # Equal rows with other targets are not copies.
    model = kind(gamma=0.03).fit(storage(X), y, weight)
    assert kkt_gaps(model, gram(model, X, X), y, weight).max() <= model.tol
    assert (weight[model.support_] > 0).all()


def test_at_most_one_copy_is_free():
    X, y = blobs(200)
    model = SVC(C=0.3).fit(X.repeat(5, axis=0), y.repeat(5))
    size = abs(model.dual_coef_[0])
    assert size.max() == 0.3
    assert np.bincount(model.support_[size < 0.3] // 5).max() == 1


@pytest.mark.parametrize("model", [SVC(), NuSVC(), SVR()], ids=repr)
def test_copies_in_folds_paths_and_warm_starts(model):
    X, y = data_for(model, 150)
    X, y = np.tile(X, (4, 1))[:530], np.tile(y, 4)[:530]
    grid = {"nu": [0.4, 0.6]} if isinstance(model, NuSVC) else {"C": [0.1, 1, 10]}
    gaps = []

    def record(fitted, *_):
        gaps.append(fitted.kkt_gap_.max())
        return 0.0

    SVMGridSearchCV(clone(model).set_params(gamma=0.2), grid, scoring=record).fit(X, y)
    assert max(gaps) <= 1e-3
    warm = clone(model).set_params(warm_start=True).fit(X, y)
    cold_updates, expected = np.sum(warm.n_iter_), output(warm, X)
    assert np.sum(warm.fit(X, y).n_iter_) < cold_updates / 5
    assert_allclose(output(warm, X), expected, atol=0.01)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("features", [1, 2, 3])
def test_truncated_sums_are_exact_and_depend_on_no_other_column(pool, features, dtype):
    rng = np.random.default_rng(features)
    X, spec = rng.uniform(0, 12, (9000, features)).astype(dtype), KernelSpec("rbf", 20.0)
    X[:700] = X[0]
    plain = training_kernels(spec, X, np.arange(9000), sums_to_zero=True, with_float32=True, pool=pool)
    kernels = truncated(plain, spec, 9000)
    rows, beta, columns = rng.permutation(9000)[:500], rng.standard_normal(500), np.arange(0, 9000, 2)
    expected = beta @ kernel_matrix("rbf", X[rows], X[columns], 20.0)
    for kernel, error in (kernels.exact, 1e-10), (kernels.float32, 0.01):
        assert isinstance(kernel, TruncatedKernel)
        sums = kernel.times(pool, rows, beta, columns)
        assert_allclose(sums, expected, atol=error)
        assert_array_equal(kernel.times(pool, rows, beta, columns[5::7]), sums[5::7])


def test_a_kernel_that_reaches_far_is_not_truncated(pool):
    X, spec = blobs(9000)[0], KernelSpec("rbf", 0.25)
    plain = training_kernels(spec, X, np.arange(9000), sums_to_zero=True, with_float32=True, pool=pool)
    assert truncated(plain, spec, 9000) is plain


@pytest.mark.parametrize("gamma", [0.5, 60])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_start_on_a_sample_with_and_without_truncation(kind, gamma):
    X, y = data_for(kind, 12_500, features=2)
    model = kind(gamma=gamma, **({"nu": 0.8} if kind is NuSVC else {}))
    assert_optimal_with_any_threads(model, X, y)


@pytest.mark.parametrize("model", [SVC(), SVC(C=np.inf), SVR(), OneClassSVM(nu=0.2)], ids=repr)
def test_coordinate_descent_starts_a_wide_linear_problem(model):
    rng = np.random.default_rng(0)
    words = (30_000 ** rng.random(15_000 * 30)).astype(int)
    X = sp.csr_array((np.log1p(words) / 30, (np.arange(15_000).repeat(30), words)), (15_000, 30_000))
    y = X @ rng.standard_normal(30_000) + 0.5
    model = clone(model).set_params(kernel="linear")
    assert_optimal_with_any_threads(model, X, y > 0 if isinstance(model, SVC) else y)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert np.max(model.set_params(max_iter=50).fit(X, y > 0).n_iter_) <= 50
