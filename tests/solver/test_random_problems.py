"""Every fit is at the optimum or says so, and few have to say so. `--random-problems` sets how many to try."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from reference import ESTIMATORS, KERNELS, gram, kkt_gaps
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

    model = ESTIMATORS[seed % 5](
        kernel=KERNELS[seed // 5 % 4], degree=int(rng.integers(2, 5)), coef0=rng.choice([0, 1])
    )
    model.gamma = 10 ** rng.uniform(-1.5, 0.5) / (features * X.var() or 1)
    if isinstance(model, SVC | NuSVC):
        y = y.argsort().argsort() * rng.integers(2, 4) // n
    if hasattr(model, "C"):
        model.C = 10 ** rng.uniform(-2, 4)
    if hasattr(model, "nu"):
        model.nu = rng.uniform(0.05, 1) * (max_feasible_nu(y, weight) if isinstance(model, NuSVC) else 1)
    return model, sp.csr_array(X) if rng.random() < 0.2 else X, y, weight


def test_silent_fits_are_optimal_and_few_warn(request):
    count, unconverged = request.config.getoption("--random-problems"), []
    for seed in range(count):
        model, X, y, weight = random_problem(seed)
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always", ConvergenceWarning)
            model.fit(X, y, weight)
        assert model.fit_status_ == bool(seen), seed
        assert np.isfinite(model.predict(X)).all(), seed
        if not seen:
            assert kkt_gaps(model, gram(model, X, X), y, weight).max() <= model.tol, seed
        elif "margin vanishes" not in str(seen[0].message):  # that one describes the data, not the solver
            unconverged.append(seed)
    assert len(unconverged) <= 0.02 * count, unconverged


def test_a_jump_is_kept_although_its_variables_cannot_be_rounded_to_their_bounds():
    model, X, y, weight = random_problem(846)
    with pytest.warns(ConvergenceWarning, match="margin vanishes .* in 3 of 3"):
        model.set_params(max_iter=10**6).fit(X, y, weight)
    assert model.n_iter_.max() < model.max_iter
