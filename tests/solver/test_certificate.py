"""`kkt_gap_` is the true gap in float64, also on data whose rounding errors in float32 do not cancel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import ESTIMATORS, FactoredGram, blobs, dense, equal_valued_rows, gram, gram_of_wide_rows, kkt_gaps
from sklearn.metrics import roc_auc_score

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM

estimators = pytest.mark.parametrize("estimator", ESTIMATORS)
kernels = pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])


def model_of(estimator, kernel, gamma, C, nu):
    model = estimator(kernel=kernel, gamma=gamma, coef0=1, degree=2)
    return model.set_params(**{name: value for name, value in [("C", C), ("nu", nu)] if hasattr(model, name)})


def assert_certified(model, K, y):
    gap = kkt_gaps(model, K, y)
    assert model.fit_status_ == 0
    assert gap.max() <= model.tol
    rounding = 1e-4 * model.tol  # The two sides add their terms in different orders.
    if isinstance(model, NuSVR) and abs(dense(model.dual_coef_)).sum() < (1 - 1e-9) * model.C * model.nu * len(y):
        # Some rows pull both up and down. The public coefficients hide that, and give only a lower bound.
        assert gap - rounding <= model.kkt_gap_ <= model.tol
    else:
        assert_allclose(model.kkt_gap_, gap, rtol=0, atol=rounding)


def target_for(estimator, score):
    return 1 * (score > np.median(score)) if estimator in (SVC, NuSVC) else score


@estimators
@kernels
@pytest.mark.parametrize("apart", [0, 2e-8], ids=["equal", "equal in float32"])
def test_many_copies_of_a_few_rows(estimator, kernel, apart):
    rng = np.random.default_rng(3)
    distinct = (1 + rng.standard_normal((250, 5))).astype(np.float32)
    X = distinct[np.r_[np.arange(250), rng.integers(6, size=3000)]].astype(float)
    moved = X * (1 + apart * rng.integers(-1, 2, X.shape[0])[:, None])
    assert (moved.astype(np.float32) == X).all()
    y = target_for(estimator, X[:, 0] - X[:, 1] + 0.5 * rng.standard_normal(len(X)))
    model = model_of(estimator, kernel, gamma=0.2, C=30, nu=0.6).fit(moved, y)
    assert_certified(model, FactoredGram.of(model, moved), y)


@kernels
@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("seed", range(2))
def test_rows_that_float32_cannot_tell_apart_pull_in_opposite_directions(estimator, kernel, seed):
    """In float32 the two groups cancel. In float64 they move the other rows' residuals by far more than tol."""
    X, y = blobs(400, features=3, apart=2.5, seed=seed)
    middle = np.float32([1.25, 1.25, 0.7]).astype(float)
    X = np.r_[X, np.repeat([middle * (1 - 2e-8), middle * (1 + 2e-8)], 2000, axis=0)]
    y = np.r_[y, np.repeat([0, 1], 2000)]
    assert len(np.unique(X[400:].astype(np.float32), axis=0)) == 1
    model = model_of(estimator, kernel, gamma=0.3, C=400, nu=None).fit(X, y)
    assert_certified(model, FactoredGram.of(model, X), y)


@estimators
@kernels
def test_a_few_long_sparse_rows_among_short_ones(estimator, kernel):
    rng = np.random.default_rng(4)
    lengths = rng.integers(8, 40, 900)
    lengths[[3, 444, 445, 899]] = 7000, 23_000, 61_000, 150_000
    X, y = equal_valued_rows(lengths, 400_000), target_for(estimator, rng.standard_normal(900))
    model = model_of(estimator, kernel, gamma=0.8, C=10, nu=0.2).fit(X, y)
    assert_certified(model, gram_of_wide_rows(model, X), y)


@kernels
@pytest.mark.parametrize("estimator", [SVC, NuSVR, OneClassSVM])
@pytest.mark.parametrize("n_long", [3, 240], ids=["few", "all"])
def test_long_dense_rows_of_equal_values(estimator, kernel, n_long):
    rng = np.random.default_rng(5)
    lengths = np.r_[rng.integers(2500, 6000, n_long), rng.integers(5, 40, 240 - n_long)]
    X, y = equal_valued_rows(lengths, 6000).toarray(), target_for(estimator, rng.standard_normal(240))
    model = model_of(estimator, kernel, gamma=1.5, C=100, nu=0.3).fit(X, y)
    assert_certified(model, gram_of_wide_rows(model, X), y)


@pytest.mark.parametrize(
    ("kernel", "C", "gamma"), [("rbf", 0.03, 2e-5), ("rbf", 1e-4, 1e-2), ("poly", 1e-3, 1e-3), ("linear", 1e-6, 1)]
)
@pytest.mark.parametrize("n", [150, 900])
def test_decision_values_within_tol_of_each_other_still_rank_the_rows(kernel, C, gamma, n):
    X, label = blobs(n + 2000, classes=5, features=6, apart=1.2, seed=6)
    y = label == 0
    usual, tight = (
        SVC(kernel=kernel, C=C, gamma=gamma, coef0=1, tol=tol).fit(X[:n], y[:n]).decision_function(X[n:])
        for tol in (1e-3, 1e-9)
    )
    assert np.ptp(tight) < 1e-2
    assert roc_auc_score(y[n:], usual) == pytest.approx(roc_auc_score(y[n:], tight), abs=0.005)


@pytest.mark.parametrize("n", [60, 600, 6000])
@pytest.mark.parametrize("C", [1e-3, 1, 100])
@pytest.mark.parametrize("minority", ["inside", "coincident"])
def test_a_linear_problem_whose_optimum_is_a_constant_ends_silently(minority, C, n):
    """If the larger class can match the sum of the smaller one's rows, then w = 0 is optimal."""
    rng = np.random.default_rng(7)
    majority = rng.standard_normal((n, 3))
    inner = 0.1 * rng.standard_normal((n // 6, 3)) if minority == "inside" else majority
    X, y = np.r_[majority, inner], np.repeat([0, 1], [n, len(inner)])
    model = SVC(kernel="linear", C=C, gamma=1).fit(X, y)
    assert_certified(model, FactoredGram.of(model, X), y)
    assert np.ptp(model.decision_function(X)) <= 10 * model.tol


@estimators
@kernels
def test_ordinary_rows_on_every_instruction_set(instruction_set, estimator, kernel):
    X = blobs(400, features=7, seed=8)[0] + 1
    y = target_for(estimator, X[:, 0] - X[:, 1] + 0.3 * X[:, 2] ** 2)
    model = model_of(estimator, kernel, gamma=0.1, C=3, nu=0.6).fit(X, y)
    assert_certified(model, gram(model, X, X), y)
