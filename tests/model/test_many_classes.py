"""Above 512 classes, predictions take another route. It too gives what the formula gives."""

import copy

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import gram
from scipy.special import expit

from svm_ext import SVC

K, WEIGHTLESS = 520, 77
FIRST, SECOND = np.triu_indices(K, 1)
CENTRES = np.random.default_rng(0).standard_normal((K, 8))
QUERIES = CENTRES[[0, 5, WEIGHTLESS, 300, 511, 512, K - 1]] + 0.1


@pytest.fixture(scope="module")
def trained():
    y = np.arange(3 * K) % K
    X = CENTRES[y] + 0.2 * np.random.default_rng(1).standard_normal((len(y), 8))
    return SVC(C=10, gamma=0.1, class_weight={WEIGHTLESS: 0}, probability=True, random_state=0).fit(X, y)


@pytest.fixture
def model(trained):
    return copy.copy(trained)


@pytest.fixture(scope="module")
def values(trained):
    """Each pair's decision values, by the formula."""
    kernel, ends = gram(trained, QUERIES, trained.support_vectors_), trained.n_support_.cumsum()
    members = map(slice, ends - trained.n_support_, ends, strict=True)
    sums = np.stack([kernel[:, own] @ trained.dual_coef_[:, own].T for own in members], axis=1)
    return sums[:, FIRST, SECOND - 1] + sums[:, SECOND, FIRST] + trained.intercept_


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_decision_values(model, values, store):
    model.set_params(decision_function_shape="ovo")
    assert_allclose(model.decision_function(store(QUERIES)), values, atol=1e-10)


def test_votes_and_scores(model, values):
    votes = np.array([np.bincount(np.where(row > 0, FIRST, SECOND), minlength=K) for row in values])
    sums = np.array([np.bincount(FIRST, row, K) - np.bincount(SECOND, row, K) for row in values])
    scores = votes + sums / (3 * (abs(sums) + 1))
    assert not votes[:, WEIGHTLESS].any()
    assert_array_equal(model.predict(QUERIES), votes.argmax(axis=1))
    assert_allclose(model.decision_function(QUERIES), scores, atol=1e-10)
    assert_array_equal(model.set_params(break_ties=True).predict(QUERIES), scores.argmax(axis=1))


def test_probabilities(model, values):
    """They solve equation 21 of Wu, Lin and Weng (2004), for the classes that have weight."""
    P, present = model.predict_proba(QUERIES), np.arange(K) != WEIGHTLESS
    assert not P[:, WEIGHTLESS].any()
    for found, row in zip(P, values, strict=True):
        R, ones = np.zeros((K, K)), np.ones((K - 1, 1))
        R[FIRST, SECOND] = expit(-(model.probA_ * row + model.probB_)).clip(1e-7, 1 - 1e-7)
        R[SECOND, FIRST] = 1 - R[FIRST, SECOND]
        R = R[np.ix_(present, present)]
        system = np.block([[np.diag((R**2).sum(axis=0)) - R * R.T, ones], [ones.T, 0]])
        assert_allclose(found[present], np.linalg.solve(system, np.eye(K)[-1])[:-1], atol=1e-7)
    logs = model.predict_log_proba(QUERIES)
    assert np.isfinite(logs[:, present]).all()
    assert_allclose(np.exp(logs), P, atol=1e-12)


@pytest.mark.parametrize("method", ["decision_function", "predict_proba"])
def test_neither_the_batch_nor_the_threads_change_a_bit(model, method):
    together = getattr(model.set_params(n_jobs=3), method)(QUERIES)
    assert_array_equal([getattr(model.set_params(n_jobs=1), method)(row[None])[0] for row in QUERIES], together)
