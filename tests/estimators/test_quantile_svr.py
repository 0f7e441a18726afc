import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS, kernel_matrix, wave
from sklearn.base import clone
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from svm_ext import SVR, QuantileSVR, SVMGridSearchCV, diagnose, load_libsvm, save_libsvm


@parametrize_with_checks([QuantileSVR(C=10, tol=1e-10)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", KERNELS[:3])
@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.8])
def test_the_pinball_objective_meets_its_dual(quantile, kernel, storage):
    (X, y), weight = wave(400), np.arange(400) % 3
    model = QuantileSVR(quantile, kernel=kernel, C=3, gamma=0.2, tol=1e-7).fit(storage(X), y, weight)
    beta, rows = sp.csr_array(model.dual_coef_).toarray()[0], model.support_
    assert (beta <= 3 * weight[rows] * quantile * (1 + 1e-12)).all()
    assert (-beta <= 3 * weight[rows] * (1 - quantile) * (1 + 1e-12)).all()
    norm = beta @ kernel_matrix(kernel, X[rows], X[rows], 0.2) @ beta
    primal = norm / 2 + 3 * weight.sum() * mean_pinball_loss(y, model.predict(X), sample_weight=weight, alpha=quantile)
    assert primal == pytest.approx(beta @ y[rows] - norm / 2, rel=1e-5)
    found = diagnose(model, X, y, weight)
    assert_allclose([found.primal_objective[0], found.dual_objective[0]], primal, rtol=1e-5)
    assert found.kkt_gap[0] <= 1e-7


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_coverage_on_new_rows(quantile):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 3, (8000, 1))
    y = np.sin(2 * X[:, 0]) + X[:, 0] * rng.exponential(size=8000)
    assert np.mean(y[3000:] < QuantileSVR(quantile).fit(X[:3000], y[:3000]).predict(X[3000:])) == pytest.approx(
        quantile, abs=0.025
    )


def test_the_median_is_svr_with_half_the_C():
    X, y = wave()
    assert_array_equal(QuantileSVR(C=2, epsilon=0.1).fit(X, y).predict(X), SVR().fit(X, y).predict(X))


def test_pickles_files_and_warm_starts(tmp_path):
    X, y = wave(300)
    model = pickle.loads(pickle.dumps(QuantileSVR(0.9, warm_start=True).fit(X, y)))
    save_libsvm(model, tmp_path / "model")
    assert_allclose(load_libsvm(tmp_path / "model").predict(X), model.predict(X))
    assert_allclose(model.set_params(quantile=0.2).fit(X, y).predict(X), clone(model).fit(X, y).predict(X), atol=0.01)


def test_a_search_may_share_work_between_quantiles():
    grid = {"quantile": [0.1, 0.7], "C": [1, 10]}
    ours, theirs = (kind(QuantileSVR(), grid).fit(*wave(300)).cv_results_ for kind in (SVMGridSearchCV, GridSearchCV))
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=0.005)


@pytest.mark.parametrize("quantile", [0, 1, 90, np.nan])
def test_a_bad_quantile_is_refused(quantile):
    with pytest.raises(ValueError, match="quantile"):
        QuantileSVR(quantile).fit(*wave())
