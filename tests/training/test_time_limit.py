"""A limit that has always passed makes these tests independent of the machine's speed."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, blobs, data_for, gram, kkt_gaps, output
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from svm_ext import SVC, LinearSVC, LinearSVR, NuSVR, SVMGridSearchCV

AT_ONCE = 1e-9


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_fit_that_is_cut_short_reports_its_true_gap_and_goes_on_after_pickling(kind, kernel):
    X, y = data_for(kind, 3000, classes=2 + (kind is SVC), features=8)
    model = kind(kernel=kernel, gamma=0.1, time_limit=AT_ONCE, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="time_limit=1e-09. With warm_start=True"):
        model.fit(X + 1, y)
    K = gram(model, X + 1, X + 1)
    assert model.fit_status_ == 1
    if kind is not NuSVR:  # Until it converges, its twins can cancel in dual_coef_, which then hides its own gap.
        assert_allclose(model.kkt_gap_, kkt_gaps(model, K, y), rtol=1e-6, atol=1e-9)

    for _ in range(500):
        model = pickle.loads(pickle.dumps(model))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            if model.fit(X + 1, y).fit_status_ == 0:
                break
    assert model.fit_status_ == 0
    assert kkt_gaps(model, K, y).max() <= model.tol


def test_every_class_pair_is_usable():
    X, y = blobs(9000, classes=6, apart=3)
    with pytest.warns(ConvergenceWarning, match="class pairs"):
        model = SVC(time_limit=AT_ONCE, probability=True).fit(X, y)
    assert model.score(X, y) > SVC().fit(X, y).score(X, y) - 0.03
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_a_model_that_is_cut_short_has_the_intercept_of_least_loss():
    X, y = blobs(6000, apart=0.7)
    with pytest.warns(ConvergenceWarning):
        values = SVC(C=10, time_limit=AT_ONCE).fit(X, y).decision_function(X)
    losses = [np.maximum(0, 1 - (2 * y - 1) * (values + shift)).sum() for shift in (0, -0.05, 0.05)]
    assert np.argmin(losses) == 0


def test_each_model_on_the_way_predicts_well():
    X, y = blobs(30_000, features=10, apart=1)
    model, best = SVC(time_limit=AT_ONCE, warm_start=True), LinearSVC().fit(X, y).score(X[:3000], y[:3000])
    for _ in range(4):
        with pytest.warns(ConvergenceWarning):
            assert model.fit(X, y).score(X[:3000], y[:3000]) > best - 0.06


def test_a_calibration_that_is_cut_short_is_reported():
    with pytest.warns(ConvergenceWarning, match="calibration"):
        SVC(time_limit=AT_ONCE, probability=True).fit(*blobs(50))


@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LinearSVC(penalty="l1"), LinearSVR()], ids=repr)
def test_linear_estimators(model):
    X = sp.random(3000, 2000, 0.02, "csr", random_state=0)
    y = np.sign(X @ np.cos(np.arange(2000)) + 1e-9)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        cut = clone(model).set_params(time_limit=AT_ONCE, warm_start=True).fit(X, y)
    assert cut.fit_status_ == 1 and cut.duality_gap_.max() > cut.tol
    assert cut.set_params(time_limit=None).fit(X, y).fit_status_ == 0


@pytest.mark.parametrize("limit", [1e6, np.inf])
@pytest.mark.parametrize("kind", [*ESTIMATORS, LinearSVR])
def test_a_limit_that_is_not_reached_changes_no_bit(kind, limit):
    X, y = data_for(kind, 500)
    assert_array_equal(output(kind(time_limit=limit).fit(X, y), X), output(kind().fit(X, y), X))


def test_each_fit_of_a_search_has_its_own_limit():
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        search = SVMGridSearchCV(SVC(time_limit=AT_ONCE), {"C": [1, 10]}, cv=2).fit(*blobs(4000))
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize("limit", [0, -1, np.nan, "1"])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(ValueError, match="time_limit"):
        SVC(time_limit=limit).fit(*blobs())


def test_crammer_singer_has_no_limit():
    with pytest.raises(ValueError, match="time_limit"):
        LinearSVC(multi_class="crammer_singer", time_limit=1).fit(*blobs())
