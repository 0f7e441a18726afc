"""Platt's sigmoids, their coupling, and `probability=True`."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, kernel_matrix
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit, logsumexp
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from svm_ext import SVC, NuSVC, max_feasible_nu
from svm_ext._core.training.platt import fit_sigmoids

classifiers = pytest.mark.parametrize("kind", [SVC, NuSVC])


def fitted(kind, X, y, weight=None, **parameters):
    return kind(**{"probability": True, "random_state": 0} | parameters).fit(X, y, weight)


def assert_distributions(P):
    assert (P >= 0).all()
    assert_allclose(P.sum(axis=1), 1, rtol=1e-12)


def platt(pool, value, positive, weight):
    return fit_sigmoids(np.array([0, len(value)]), value, positive.astype(np.uint8), weight, pool)[0]


def platt_by_scipy(value, positive, weight):
    """Each class counts as Kish's effective sample size."""
    plus, minus = (weight[own].sum() ** 2 / (weight[own] ** 2).sum() for own in (positive, ~positive))
    target, share = np.where(positive, (plus + 1) / (plus + 2), 1 / (minus + 2)), weight / weight.sum()

    def loss(sigmoid):
        z = sigmoid[0] * value + sigmoid[1]
        pull = share * (target - expit(-z))
        return share @ (np.logaddexp(0, z) - (1 - target) * z), np.array([pull @ value, pull.sum()])

    return minimize(loss, [-1, 0], jac=True, bounds=[(None, 0), (None, None)], options={"ftol": 0, "gtol": 1e-12}).x


def noisy_values(apart, n=150, share=0.3):
    rng = np.random.default_rng(0)
    positive = np.arange(n) < share * n
    return rng.standard_normal(n) + apart * positive, positive, rng.uniform(0.1, 5, n)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("share", [0.5, 0.02])
@pytest.mark.parametrize("apart", [-2, 0, 1, 30], ids=["reversed", "noise", "overlapping", "separated"])
def test_sigmoid_minimises_platts_loss(pool, apart, share, weighted):
    value, positive, weight = noisy_values(apart, share=share)
    sample = value, positive, weight**weighted
    assert_allclose(platt(pool, *sample), platt_by_scipy(*sample), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_sigmoid_follows_the_unit_of_the_values(pool, unit):
    value, *rest = noisy_values(1)
    assert_allclose(platt(pool, unit * value, *rest) * [unit, 1], platt(pool, value, *rest), rtol=1e-6)


@pytest.mark.parametrize("constant", [0.0, 3.0])
def test_constant_values_give_the_smoothed_prior(pool, constant):
    slope, offset = platt(pool, np.full(4, constant), np.arange(4) < 1, np.ones(4))
    assert expit(-slope * constant - offset) == pytest.approx((2 / 3 + 3 / 5) / 4)


def test_slices_are_fitted_independently(pool):
    samples = [noisy_values(apart, n) for apart, n in [(1, 3000), (-1, 7), (4, 2500)]]
    value, positive, weight = map(np.concatenate, zip(*samples, strict=True))
    together = fit_sigmoids(np.array([0, 3000, 3007, 5507]), value, positive.astype(np.uint8), weight, pool)
    assert_array_equal(together, [platt(pool, *sample) for sample in samples])


def coupled_directly(pairwise, k):
    """Wu, Lin and Weng (2004), equation 21. Like LIBSVM, keep the pairs 1e-7 away from certainty."""
    R, (i, j) = np.zeros((k, k)), np.triu_indices(k, 1)
    R[i, j] = pairwise.clip(1e-7, 1 - 1e-7)
    R[j, i] = 1 - R[i, j]
    Q, ones = np.diag((R**2).sum(axis=0)) - R * R.T, np.ones((k, 1))
    return np.linalg.solve(np.block([[Q, ones], [ones.T, 0]]), np.eye(k + 1)[k])[:k]


@pytest.mark.parametrize("steepness", [0, 1, 10, 1000])
@pytest.mark.parametrize("disagreement", [0, 1, 20])
@pytest.mark.parametrize("k", [3, 4, 7, 40])
def test_coupling_solves_the_linear_system(k, disagreement, steepness):
    model = fitted(SVC, *blobs(6 * k, k), decision_function_shape="ovo")
    rng = np.random.default_rng(k)
    model.probA_ = np.full(len(model.probA_), -float(steepness))
    model.probB_ = disagreement * rng.standard_normal(len(model.probB_))
    X = blobs(40, k, seed=1)[0]
    pairwise = expit(-(model.probA_ * model.decision_function(X) + model.probB_))
    assert_distributions(model.predict_proba(X))
    assert_allclose(model.predict_proba(X), [coupled_directly(row, k) for row in pairwise], atol=1e-7)


def test_coupling_recovers_probabilities_on_which_the_pairs_agree():
    X, y = blobs(50, 5)
    model, truth = fitted(SVC, X, y), np.array([0.6, 0.001, 0.25, 0.049, 0.1])
    model.probA_, model.probB_ = np.zeros(10), np.array([np.log(q / p) for p, q in combinations(truth, 2)])
    assert_allclose(model.predict_proba(X[:1])[0], truth, rtol=1e-8)


@classifiers
def test_two_classes_get_the_sigmoid_itself(kind):
    X, y = blobs()
    model = fitted(kind, X, y)
    expected = model.probB_ - model.probA_ * model.decision_function(X)
    assert_allclose(logit(model.predict_proba(X)[:, 1]), expected, atol=1e-9)
    assert_allclose(model.predict_log_proba(X), np.log(model.predict_proba(X)))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "parameters", [{}, {"C": 100, "gamma": 1.0}, {"kernel": "linear"}], ids=["rbf", "overfitted", "linear"]
)
def test_log_loss_matches_calibrated_classifier_cv(classes, parameters):
    train, (X, y) = blobs(400, classes), blobs(2000, classes, seed=1)
    peer = CalibratedClassifierCV(svm.SVC(**parameters), ensemble=False).fit(*train)
    ours = fitted(SVC, *train, **parameters)
    allowance = 1.05 if classes == 2 else 1.08  # the peer calibrates classes, not pairs: a different model
    assert log_loss(y, ours.predict_proba(X)) < allowance * log_loss(y, peer.predict_proba(X))


@pytest.mark.parametrize("classes", [2, 3])
def test_without_signal_sample_weights_set_the_prior_and_class_weights_do_not(classes):
    (X, y), fresh = blobs(300, classes, apart=0), blobs(500, apart=0, seed=1)[0]
    weight = np.array([1.0, 5, 2][:classes])
    by_row, by_class = fitted(SVC, X, y, weight[y]), fitted(SVC, X, y, class_weight=dict(enumerate(weight)))
    assert_allclose(by_row.predict_proba(fresh).mean(axis=0), weight / weight.sum(), atol=0.05)
    assert_allclose(by_class.predict_proba(fresh).mean(axis=0), 1 / classes, atol=0.05)


@classifiers
@pytest.mark.parametrize("classes", [2, 3])
def test_weightless_rows_are_left_out(kind, classes):
    X, y = blobs(classes=classes)
    kept = np.arange(len(y)) % 7 > 1
    weighted, dropped = fitted(kind, X, y, kept * 1.0, tol=1e-8), fitted(kind, X[kept], y[kept], tol=1e-8)
    assert_allclose(weighted.predict_proba(X), dropped.predict_proba(X), atol=1e-5)


@classifiers
@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize(("classes", "absent"), [(3, 0), (3, 1), (3, 2), (4, 1)])
def test_weightless_class_has_probability_zero(kind, classes, absent, by_class):
    X, y = blobs(classes=classes)
    kept = y != absent
    weights = {"class_weight": {absent: 0}} if by_class else {"weight": kept * 1.0}
    model, dropped = fitted(kind, X, y, tol=1e-8, **weights), fitted(kind, X[kept], y[kept], tol=1e-8)
    assert_allclose(model.predict_proba(X), np.insert(dropped.predict_proba(X), absent, 0, axis=1), atol=1e-5)
    assert (model.predict_log_proba(X)[:, absent] == -np.inf).all()


@classifiers
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_tiny_classes_favour_their_own_rows(kind, classes, size):
    for seed in range(4):
        X, y = blobs(size * classes, classes, apart=6, seed=seed)
        P = fitted(kind, X, y, random_state=seed).predict_proba(X)
        assert_distributions(P)
        assert P[np.arange(len(y)), y].mean() >= 1 / classes - 1e-9


@pytest.mark.parametrize("size", [1, 2, 4])
def test_rare_class_is_likeliest_near_its_rows(size):
    X, y = blobs(100, apart=4)
    X[:size, 3], y[:size] = 9, 2
    P = fitted(SVC, X, y, C=10).predict_proba(X)
    assert P[:size, 2].min() > P[size:, 2].max()
    assert (P[size:].argmax(axis=1) == y[size:]).mean() > 0.95


@pytest.mark.parametrize("minority", [3, 6, 11])
def test_nu_that_is_infeasible_in_a_fold(minority):
    X, y = blobs(60, apart=0)[0], np.arange(60) < minority
    X[y] += 4
    P = fitted(NuSVC, X, y, nu=max_feasible_nu(y)).predict_proba(X)
    assert_distributions(P)
    assert P[y, 1].mean() > 0.5 > P[~y, 1].max()


@classifiers
def test_ranking_is_never_reversed(kind):
    models = [fitted(kind, *blobs(30, features=20, apart=0, seed=seed)) for seed in range(10)]
    assert max(model.probA_[0] for model in models) == 0  # some of the noise is anticorrelated, and is cut off
    X = blobs(50, features=20, seed=99)[0]
    for model in models:
        assert (np.diff(model.predict_proba(X)[model.decision_function(X).argsort(), 1]) >= 0).all()


@classifiers
@pytest.mark.parametrize(("n", "classes"), [(120, 2), (120, 3), (1500, 2)])
def test_probabilities_leave_the_svm_alone(kind, n, classes):
    X, y = blobs(n, classes)
    model, plain = fitted(kind, X, y), kind().fit(X, y)
    assert_array_equal(model.predict(X), plain.predict(X))
    assert_allclose(model.decision_function(X), plain.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("names", [["z", "a"], [7, -1, 3], ["m", "z", "a", "b"]])
def test_columns_follow_the_sorted_classes(names):
    X, y = blobs(80, len(names), apart=9)
    labels = np.array(names)[y]
    assert_array_equal(np.sort(names)[fitted(SVC, X, labels).predict_proba(X).argmax(axis=1)], labels)


def test_only_the_seed_matters_in_any_thread():
    X, y = blobs(500, 5)

    def probabilities(seed, n_jobs=2):
        return fitted(SVC, X, y, random_state=seed, n_jobs=n_jobs).predict_proba(X)

    serial = [probabilities(seed, 1) for seed in (0, 1, None)]
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(probabilities, (0, 1, None))), serial)
    assert not np.array_equal(serial[0], serial[1])
    assert_array_equal(probabilities(np.random.RandomState(1)), serial[1])


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 5])
def test_a_row_does_not_depend_on_its_batch(store, classes):
    X, y = blobs(300, classes, features=30)
    X = store(X * (abs(X) > 1.5))
    model = fitted(SVC, X, y)
    assert_array_equal([model.predict_proba(X[[i]])[0] for i in range(0, 300, 23)], model.predict_proba(X)[::23])


@classifiers
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.usefixtures("tiled_callables")
@pytest.mark.parametrize("source", ["sparse", "precomputed", "callable"])
def test_every_kernel_source_gives_the_same_probabilities(kind, classes, source):
    X, y = blobs(90, classes, features=20, apart=3)
    X *= abs(X) > 1.5
    given, kernel = {
        "sparse": (sp.csr_array(X), "rbf"),
        "precomputed": (kernel_matrix("rbf", X, X, 0.05), "precomputed"),
        "callable": (X, lambda A, B: kernel_matrix("rbf", A, B, 0.05)),
    }[source]
    model, expected = (fitted(kind, Z, y, kernel=k, gamma=0.05, tol=1e-8) for Z, k in [(given, kernel), (X, "rbf")])
    assert_allclose(model.predict_proba(given), expected.predict_proba(X), atol=1e-5)


@classifiers
def test_probabilities_must_be_asked_for_before_the_fit(kind):
    X, y = blobs()
    model = fitted(kind, X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba") and not hasattr(model, "predict_log_proba")
    assert model.probA_.shape == model.probB_.shape == (0,)
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize(
    ("kind", "classes", "spread"), [(SVC, 40, 0.9), (SVC, 40, 0.6), (NuSVC, 24, 0.8), (SVC, 70, 1)]
)
def test_confidence_matches_accuracy_on_dozens_of_classes(kind, classes, spread):
    rng, n = np.random.default_rng(classes), 25 * classes
    y = np.arange(n + 1500) % classes
    X = spread * rng.standard_normal((classes, 24))[y] + rng.standard_normal((len(y), 24))
    P = fitted(kind, X[:n], y[:n]).predict_proba(X[n:])
    assert P.max(axis=1).mean() == pytest.approx((P.argmax(axis=1) == y[n:]).mean(), abs=0.04)


@pytest.mark.parametrize("unit", [1e-9, 1 / 300, 1e3])
@pytest.mark.parametrize("classes", [2, 5])
@classifiers
def test_the_unit_of_the_weights_changes_no_probability(kind, classes, unit):
    (X, y), weight = blobs(200, classes), np.random.default_rng(0).uniform(0.2, 3, 200)
    scaled = fitted(kind, X, y, unit * weight, tol=1e-8, **{"C": 1 / unit} if kind is SVC else {})
    assert_allclose(scaled.predict_proba(X), fitted(kind, X, y, weight, tol=1e-8).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_log_probabilities_stay_finite_far_from_the_data(classes):
    X, y = blobs(20 * classes, classes, apart=3)
    model, far = fitted(SVC, X, y, kernel="linear"), 1e4 * X
    logs = model.predict_log_proba(far)
    assert np.isfinite(logs).all()
    assert_allclose(logsumexp(logs, axis=1), 0, atol=1e-12)
    assert_allclose(np.exp(logs), model.predict_proba(far), atol=1e-12)
    if classes == 2:
        assert logs.min() < -1000
        assert_allclose(logs[:, 1], log_expit(model.probB_ - model.probA_ * model.decision_function(far)), atol=1e-12)


@pytest.mark.parametrize("classes", [2, 4])
def test_linear_folds_go_through_their_weights_to_the_sigmoids_of_the_kernel_matrix(classes):
    random = np.random.default_rng(0)
    y = random.integers(classes, size=1500)
    X = random.standard_normal((1500, classes)) + np.eye(classes)[y]
    linear, matrix = (
        fitted(SVC, X, y, kernel="linear", tol=1e-7),
        fitted(SVC, X @ X.T, y, kernel="precomputed", tol=1e-7),
    )
    assert_allclose(linear.predict_proba(X), matrix.predict_proba(X @ X.T), atol=5e-3)
