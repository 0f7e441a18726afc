"""Every fit is at the optimum or says so, and few have to say so. `--random-problems` sets how many to try."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from reference import ESTIMATORS, KERNELS, FactoredGram, equal_valued_rows, gram, gram_of_wide_rows, kkt_gaps
from sklearn.exceptions import ConvergenceWarning

from svm_ext import SVC, NuSVC, max_feasible_nu


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n, features = int(10 ** rng.uniform(1, 2.9)), int(10 ** rng.uniform(0, 1.5))
    plain = rng.standard_normal((n, features)) * (rng.random((n, features)) < rng.choice([0.2, 1, 1]))
    if rng.random() < 0.3:
        plain = plain[rng.integers(n // 2, size=n)]
    X = plain * 10 ** rng.uniform(-1, rng.choice([0, 1, 2]), features)
    y = np.sin(plain @ rng.standard_normal(features) / features**0.5) + rng.choice([0.05, 0.5]) * rng.standard_normal(n)
    weight = rng.integers(1, 4, n) * 1.0 if rng.random() < 0.3 else None

    model, y = random_model(seed, rng, features * X.var() or 1, y, weight)
    return model, sp.csr_array(X) if rng.random() < 0.2 else X, y, weight


def random_model(seed, rng, squared_length, y, weight, largest_C=1e4):
    """Return an estimator for rows of about this squared length, and the target as it needs it."""
    model = ESTIMATORS[seed % 5](
        kernel=KERNELS[seed // 5 % 4], degree=int(rng.integers(2, 5)), coef0=rng.choice([0, 1])
    )
    model.gamma = 10 ** rng.uniform(-1.5, 0.5) / squared_length
    if isinstance(model, SVC | NuSVC):
        y = y.argsort().argsort() * rng.integers(2, 4) // len(y)
    if hasattr(model, "C"):
        model.C = 10 ** rng.uniform(-2, np.log10(largest_C))
    if hasattr(model, "nu"):
        model.nu = rng.uniform(0.05, 1) * (max_feasible_nu(y, weight) if isinstance(model, NuSVC) else 1)
    return model, y


def noisy_target(rng, X):
    return np.sin(X @ rng.standard_normal(X.shape[1]) / X.shape[1] ** 0.5) + 0.2 * rng.standard_normal(len(X))


def small(seed):
    model, X, y, weight = random_problem(seed)
    return model, X, y, weight, gram(model, X, X)


def thousands_of_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rng.integers(1500, 3000), rng.integers(2, 30)))
    model, y = random_model(seed, rng, X.shape[1], noisy_target(rng, X), None, largest_C=30)
    return model, X, y, None, FactoredGram.of(model, X) if model.kernel == "linear" else gram_of_wide_rows(model, X)


def repeated_rows(seed, apart=0.0):
    """Thousands of rows are copies of a few hundred, and most are copies of a few."""
    rng = np.random.default_rng(seed)
    distinct = rng.standard_normal((rng.integers(20, 300), rng.integers(2, 12))).astype(np.float32).astype(float)
    X = distinct[(len(distinct) * rng.random(rng.integers(1000, 4000)) ** 4).astype(int)]
    X *= 1 + apart * rng.integers(-1, 2, (len(X), 1))
    model, y = random_model(seed, rng, X.shape[1], noisy_target(rng, X), None, largest_C=1000)
    return model, X, y, None, FactoredGram.of(model, X)


def nearly_equal_rows(seed):
    return repeated_rows(seed, apart=2e-8)


def long_rows(seed):
    """A few rows have thousands of equal values."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(5, 50, rng.integers(200, 900))
    lengths[rng.integers(len(lengths), size=4)] = rng.integers(3000, 60_000, 4)
    X = equal_valued_rows(lengths, 100_000, seed)
    model, y = random_model(seed, rng, 1, rng.standard_normal(len(lengths)), None)
    return model, X, y, None, gram_of_wide_rows(model, X)


def tiny_gamma(seed):
    """The kernel is nearly constant, and so are the decision values."""
    model, X, y, weight = random_problem(seed)
    model.gamma *= 1e-4
    return model, X, y, weight, gram(model, X, X)


@pytest.mark.parametrize(
    ("family", "share"),
    [
        (small, 1),
        (thousands_of_rows, 0.08),
        (repeated_rows, 0.08),
        (nearly_equal_rows, 0.08),
        (long_rows, 0.08),
        (tiny_gamma, 0.16),
    ],
)
def test_silent_fits_are_optimal_and_few_warn(request, family, share):
    count, unconverged = round(share * request.config.getoption("--random-problems")), []
    for seed in range(count):
        model, X, y, weight, K = family(seed)
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always", ConvergenceWarning)
            model.fit(X, y, weight)
        assert model.fit_status_ == bool(seen), seed
        assert np.isfinite(model.predict(X)).all(), seed
        if not seen:
            assert kkt_gaps(model, K, y, weight).max() <= model.tol, seed
        elif "margin vanishes" not in str(seen[0].message):  # That warning describes the data, not the solver.
            unconverged.append(seed)
    assert len(unconverged) <= 0.02 * count, unconverged


def test_an_interior_point_step_is_kept_although_its_variables_cannot_be_rounded_to_their_bounds():
    model, X, y, weight = random_problem(846)
    with pytest.warns(ConvergenceWarning, match="margin vanishes .* in 3 of 3"):
        model.set_params(max_iter=10**6).fit(X, y, weight)
    assert model.n_iter_.max() < model.max_iter


def test_a_fit_whose_gap_has_stopped_falling_ends():
    """The kernel is slightly indefinite, and the objective is close to zero."""
    model, X, y, weight, _ = tiny_gamma(56)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.set_params(max_iter=3 * 10**7).fit(X, y, weight)
    assert model.n_iter_.max() < model.max_iter
