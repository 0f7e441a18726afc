"""The bounds on the errors of float32 hold, on every instruction set."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from reference import equal_valued_rows, gram_of_wide_rows

from svm_ext import SVC
from svm_ext._core.kernels.formula_kernel import FormulaKernel
from svm_ext._core.kernels.points import Points
from svm_ext._core.kernels.rounding import Float32Errors, float32_bounds

pytestmark = pytest.mark.usefixtures("instruction_set")
storages = pytest.mark.parametrize("common", [None, 1, 0.1], ids=["dense", "common", "mixed"])
EPSILON = float(np.finfo(np.float32).eps)
SPECS = [
    ("linear", 0, 0, 0),
    ("rbf", 0.01, 0, 0),
    ("rbf", 3, 0, 0),
    ("poly", 0.7, 1, 3),
    ("poly", 1.1, -0.9, 2),
    ("poly", 0.3, 0, 9),
    ("sigmoid", 0.6, -0.4, 0),
    ("laplacian", 0.05, 0, 0),
    ("chi2", 0.05, 0, 0),
    ("intersection", 0, 0, 0),
    ("tanimoto", 0, 0, 0),
]


def families():
    rng = np.random.default_rng(0)
    normal = rng.standard_normal((40, 33)) / 6
    return {
        "normal": normal,
        "one feature": normal[:, :1] * 6,
        "offset": normal / 100 + 0.9,
        "scales": normal * np.r_[0, np.geomspace(1e-25, 5, 39)][:, None],
        "constant": np.ones((18, 9000)) * rng.uniform(0.005, 0.012, (18, 1)),
        "long among short": equal_valued_rows([1, 2, 9, 30, 31, 700, 5000, 11_111, 19_000, 20_000], 20_000).toarray(),
    }


FAMILIES = families()


def within_domain(spec, X):
    """Float32 is not used where Tanimoto's rows are too short for it."""
    if spec[0] == "tanimoto":
        return X * ((X**2).sum(axis=1, keepdims=True) > 1e-24)
    return abs(X) if spec[0] in ("chi2", "intersection") else X


def in_float32(X, kind, pool, common=None):
    """Store the rows dense, or else sparse with this share of the features counted as common."""
    n, width = X.shape
    if common is None:
        bounds = np.arange(n + 1, dtype=np.int64) * width
        points = Points(X.astype(np.float32).ravel(), None, bounds[:-1], bounds[1:], width)
    else:
        X = sp.csr_array(X)
        values, features, bounds = X.data.astype(np.float32), X.indices.astype(np.int32), X.indptr.astype(np.int64)
        points = Points(values, features, bounds[:-1], bounds[1:], width, int(common * width))
    points.measure(kind, pool)
    return points


def in_float64(spec, X):
    kind, gamma, coef0, degree = spec
    return gram_of_wide_rows(SVC(kernel=kind, gamma=gamma, coef0=coef0, degree=degree), X)


@storages
@pytest.mark.parametrize("family", FAMILIES)
def test_the_bound_holds_for_values_and_their_weighted_sums(pool, family, common):
    X = FAMILIES[family]
    rows, beta = np.arange(len(X)), np.random.default_rng(0).uniform(0.5, 2, len(X))
    for spec in SPECS:
        X = within_domain(spec, FAMILIES[family])
        points, K = in_float32(X, spec[0], pool, common), in_float64(spec, X)
        kernel, bound = FormulaKernel(spec, points, points), np.asarray(Float32Errors(spec, points, pool).bound)
        allowed = EPSILON * np.outer(bound, bound)
        assert np.isfinite(allowed).all(), spec
        assert (abs(kernel.values(pool, rows, rows) - K) <= allowed).all(), spec
        assert (abs(kernel.times(pool, rows, beta, rows) - beta @ K) <= beta @ allowed).all(), spec


@storages
@pytest.mark.parametrize("family", FAMILIES)
def test_the_bound_holds_between_two_sets_that_share_a_balance(pool, family, common):
    X = FAMILIES[family]
    half = len(X) // 2
    for spec in SPECS:
        X = within_domain(spec, FAMILIES[family])
        A, B = (in_float32(part, spec[0], pool, common) for part in (X[:half], X[half:]))
        of_rows, balance = float32_bounds(spec, A)
        of_columns, same_balance = float32_bounds(spec, B, balance)
        values = FormulaKernel(spec, A, B).values(pool, np.arange(A.count), np.arange(B.count))
        assert same_balance == balance
        assert (abs(values - in_float64(spec, X)[:half, half:]) <= EPSILON * np.outer(of_rows, of_columns)).all(), spec


def test_the_bound_leaves_float32_useful_on_ordinary_rows(pool):
    spec = ("rbf", 0.5, 0, 0)
    bound, _ = float32_bounds(spec, in_float32(FAMILIES["normal"], "rbf", pool))
    assert EPSILON * bound.max() ** 2 < 1e-4


@storages
def test_equal_rows_share_a_bucket_and_most_others_do_not(pool, common):
    rng = np.random.default_rng(1)
    distinct = rng.standard_normal((60, 37)) * (rng.random((60, 37)) < 0.5)
    which = np.r_[np.arange(60), rng.integers(60, size=500)]
    points = in_float32(distinct[which], "rbf", pool, common)
    bucket = np.asarray(Float32Errors(("rbf", 0.1, 0, 0), points, pool).bucket)
    assert_array_equal(bucket, bucket[which])
    assert len(set(bucket)) >= 57


@storages
def test_rows_one_rounding_apart_mostly_share_a_bucket(pool, common):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((200, 12))
    points = in_float32(np.r_[X, X * (1 + EPSILON * rng.uniform(-1, 1, X.shape))], "rbf", pool, common)
    bucket = np.asarray(Float32Errors(("rbf", 0.1, 0, 0), points, pool).bucket)
    assert np.mean(bucket[:200] == bucket[200:]) > 0.95
