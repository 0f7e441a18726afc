"""The row cache: what it evicts, how much it holds, and that it changes no value."""

import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, kernel_matrix, kkt_gaps

from svm_ext import SVC
from svm_ext._core.kernels.cached_kernel import with_cache
from svm_ext._core.kernels.formula_kernel import FormulaKernel
from svm_ext._core.kernels.matrix_kernel import FunctionKernel
from svm_ext._core.kernels.points import Points
from svm_ext._core.kernels.row_cache import RowCache
from svm_ext._utils.threads import thread_pool


def cache_of_capacity(capacity):
    caches = (RowCache(40, 16, 8, budget) for budget in range(0, 10**5, 100))
    return next(cache for cache in caches if cache.capacity == capacity)


def test_a_hit_saves_a_row_from_eviction():
    cache = cache_of_capacity(3)
    assert [cache.use(0, row) for row in (1, 2, 3, 1, 4)] == [False, False, False, True, False]
    assert [cache.use(0, row) for row in (1, 3, 4, 2)] == [True, True, True, False]


@pytest.mark.parametrize("capacity", [1, 2, 7, 39, 40])
def test_each_strip_evicts_its_least_recently_used_row(capacity):
    cache, rng = cache_of_capacity(capacity), np.random.default_rng(0)
    recent = [[] for _ in range(cache.n_strips)]
    for strip, row in rng.integers([cache.n_strips, 40], size=(3000, 2)):
        assert cache.use(strip, row) == (row in recent[strip])
        recent[strip] = [row, *(other for other in recent[strip] if other != row)][:capacity]


@pytest.mark.parametrize("itemsize", [4, 8])
@pytest.mark.parametrize(("n", "width"), [(100, 112), (1000, 64), (5001, 128)])
def test_the_budget_is_kept_and_used(n, width, itemsize):
    for budget in np.geomspace(1, 3e7, 30):
        cache = RowCache(n, width, itemsize, budget)
        row_bytes, table_bytes = cache.n_strips * width * itemsize, cache.n_strips * n * 4
        assert cache.capacity * row_bytes <= cache.nbytes <= budget
        assert min(n, 0.9 * (budget - table_bytes) / row_bytes - 1) <= cache.capacity <= n


@pytest.mark.parametrize(("capacity", "strip", "row"), [(0, 0, 0), (2, 3, 0), (2, -1, 0), (2, 0, 40), (2, 0, -1)])
def test_places_outside_the_cache_are_refused(capacity, strip, row):
    with pytest.raises(IndexError):
        cache_of_capacity(capacity).use(strip, row)


def requests(n):
    """Rows that recur, some of them twice in one call, against all, a run and a scattering of the columns."""
    rng = np.random.default_rng(0)
    for n_rows in [1, 5, 13, 300, 1, 50, 7, 300]:
        for columns in (np.arange(n), np.arange(n // 3, n - 5), np.sort(rng.integers(n, size=n // 2))):
            yield rng.integers(n // 2, size=n_rows), rng.standard_normal(n_rows), columns


@pytest.mark.parametrize("capacity", [48, 200, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cached_values_have_the_same_bits(pool, dtype, capacity):
    n, features = 501, 400  # so many that reading a row is much cheaper than computing it
    X = np.random.default_rng(0).standard_normal((n, features)).astype(dtype)
    bounds = np.arange(n + 1, dtype=np.int64) * features
    points = Points(X.ravel(), None, bounds[:-1], bounds[1:], features)
    points.measure("rbf", pool)
    plain = FormulaKernel(("rbf", 1 / features, 0, 0), points, points)
    cached = with_cache(plain, capacity * n * X.itemsize)
    for rows, beta, columns in requests(n):
        assert_array_equal(cached.values(pool, rows, columns), plain.values(pool, rows, columns))
        assert_array_equal(cached.times(pool, rows, beta, columns), plain.times(pool, rows, beta, columns))
    assert cached.cache.nbytes <= capacity * n * X.itemsize
    cached.values(pool, [n - 1], np.arange(n))
    assert cached.cache.use(0, n - 1), "the values did not pass through the cache"


def test_a_cached_value_is_computed_once(pool):
    X = np.random.default_rng(0).standard_normal((300, 3))
    K, computed = kernel_matrix("rbf", X, X), np.zeros((300, 300), int)

    def block(rows, columns):
        np.add.at(computed, np.ix_(rows, columns), 1)
        return K[np.ix_(rows, columns)]

    source = FunctionKernel(block, 300, 300, np.ones(300))
    kernel = with_cache(source, 1e7)
    kernel.preload(pool, np.arange(0, 300, 2))
    assert_array_equal(computed.any(axis=1), np.arange(300) % 2 == 0)
    for rows, beta, columns in requests(300):
        assert_array_equal(kernel.values(pool, rows, columns), K[np.ix_(rows, columns)])
        assert_allclose(kernel.times(pool, rows, beta, columns), beta @ K[np.ix_(rows, columns)], atol=1e-12)
    assert computed.max() == 1


def test_a_failure_leaves_no_half_filled_rows():
    K, broken = np.random.default_rng(0).standard_normal((300, 300)), True

    def block(rows, columns):
        return 1 / 0 if broken else K[np.ix_(rows, columns)]

    source = FunctionKernel(block, 300, 300, np.ones(300))
    kernel = with_cache(source, 100 * 300 * 8)
    with pytest.raises(ZeroDivisionError), thread_pool(1) as pool:
        kernel.values(pool, np.arange(50), np.arange(300))
    broken = False
    with thread_pool(1) as pool:
        for rows, _, columns in [(np.arange(50), None, np.arange(300)), *requests(300)]:
            assert_array_equal(kernel.values(pool, rows, columns), K[np.ix_(rows, columns)])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_huge_budget_allocates_only_what_is_used():
    def address_space():
        return int(Path("/proc/self/status").read_text().partition("VmSize:")[2].split()[0]) * 1024

    before = address_space()
    cache = RowCache(200_000, 50_000, 8, 1e15)
    assert not cache.use(0, 199_999) and cache.use(0, 199_999)
    assert cache.capacity == 200_000
    assert address_space() - before < cache.nbytes / 1000


@pytest.mark.parametrize("cache_size", [1e7, 1e13, 1e300])
def test_cache_size_may_exceed_any_memory(cache_size):
    X, y = blobs(900, 3, features=250)
    model = SVC(gamma=0.004, cache_size=cache_size).fit(X, y)
    assert kkt_gaps(model, gram(model, X, X), y).max() <= model.tol
