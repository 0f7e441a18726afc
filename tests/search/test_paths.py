"""A search solves each setting from the one before. Every model on the way must be at its own optimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import blobs, data_for, gram, kkt_gaps
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM, SVMGridSearchCV

FOLDS = KFold(3, shuffle=True, random_state=0)
PATHS = [
    (SVC, 2, {"C": [30, 0.01, 0.3, 0.3, 1, 1000]}),
    (SVC, 4, {"C": [0.1, 1, 10]}),
    (NuSVC, 3, {"nu": [0.35, 0.5, 0.8]}),
    (SVR, 2, {"C": [0.1, 3, 50], "epsilon": [0, 0.1, 10]}),
    (NuSVR, 2, {"C": [0.1, 2], "nu": [0.1, 0.6]}),
    (OneClassSVM, 2, {"nu": [0.01, 0.3, 1]}),
]


def gaps_along(estimator, grid, X, y):
    """The true and the reported gap of every model in the search."""
    K, gaps = gram(estimator, X, X), []

    def record(model, held_out, _):
        trained = ~np.isin(X[:, 0], held_out[:, 0])
        gaps.append((kkt_gaps(model, K[np.ix_(trained, trained)], y[trained]).max(), model.kkt_gap_.max()))
        return 0

    search = SVMGridSearchCV(estimator, grid, cv=FOLDS, scoring=record, refit=False, error_score="raise").fit(X, y)
    assert len(gaps) == 3 * len(search.cv_results_["params"])
    return np.array(gaps).T


@pytest.mark.parametrize(("n", "features", "gamma"), [(90, 4, 0.5), (700, 4, 0.5), (700, 4, 20), (500, 300, 0.003)])
@pytest.mark.parametrize(("kind", "classes", "grid"), PATHS)
def test_every_model_is_optimal(kind, classes, grid, n, features, gamma):
    true, reported = gaps_along(kind(gamma=gamma), grid, *data_for(kind, n, classes, features))
    assert true.max() <= 1e-3
    if kind is not NuSVC and kind is not NuSVR:
        assert_allclose(reported, true, atol=1e-8)


@pytest.mark.parametrize("at_once", [2, 6])
@pytest.mark.parametrize(("kind", "classes", "grid"), PATHS)
def test_a_path_with_memory_for_only_a_few_solutions(monkeypatch, kind, classes, grid, at_once):
    monkeypatch.setattr("svm_ext._training.trainer.Trainer.solutions_at_once", lambda self: at_once)
    monkeypatch.setattr("svm_ext._training.batches.BATCH_ROWS", 1000)
    assert gaps_along(kind(gamma=0.5), grid, *data_for(kind, 400, classes))[0].max() <= 1e-3


def test_a_path_may_end_in_the_hard_margin():
    assert gaps_along(SVC(gamma=2.0), {"C": [0.1, 10, np.inf]}, *blobs(400))[0].max() <= 1e-3


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_an_inseparable_end_fails_alone():
    search = SVMGridSearchCV(SVC(kernel="linear"), {"C": [np.inf, 0.1, 1, 10]}, cv=FOLDS)
    with pytest.warns(FitFailedWarning, match="3 of 12 fits failed"):
        search.fit(*blobs(400))
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False, False, False]


def updates_along(search, grid, X, y, **parameters):
    found = search(SVC(**parameters), grid, cv=FOLDS, scoring=lambda model, X, y: model.n_iter_.sum(), refit=False)
    return found.fit(X, y).cv_results_["mean_test_score"]


def test_a_fine_path_needs_fewer_updates_than_cold_fits():
    grid, (X, y) = {"C": np.geomspace(1, 2, 8)}, blobs(900)
    ours, cold = (updates_along(search, grid, X, y, gamma=0.25) for search in (SVMGridSearchCV, GridSearchCV))
    assert ours[1:].sum() < 0.8 * cold[1:].sum()


def test_a_larger_c_is_free_once_no_coefficient_is_at_its_bound():
    updates = updates_along(SVMGridSearchCV, {"C": [100, 400, 1600]}, *blobs(600), gamma=10.0)
    assert updates[0] > 0 == updates[1] == updates[2]


@pytest.mark.parametrize("n", [100, 500])
@pytest.mark.parametrize(
    ("estimator", "grid", "unit"),
    [
        (SVC(gamma=2.0), {"C": [1e-4, np.inf]}, 1),
        (SVC(gamma=2.0), {"C": [1e-4, 1e10]}, 1),
        (SVC(gamma=0.5), {"C": [1e-12, 1e3]}, 1),
        (SVC(gamma=0.5), {"C": np.logspace(-20, 1, 22)}, 1),
        (SVR(gamma=2.0, epsilon=0.3), {"C": [0.01, np.inf]}, 1),
        (SVR(gamma=0.5), {"C": np.logspace(-3, 6, 10)}, 1e6),
        (SVR(gamma=0.5), {"epsilon": [1e300, 1e15, 0.1]}, 1),
        (NuSVR(gamma=0.5), {"C": [1e-15, 1]}, 1),
        (NuSVR(gamma=0.5), {"C": [1e-300, 1e-150, 1]}, 1),
    ],
)
def test_rounding_does_not_grow_along_a_path(estimator, grid, unit, n):
    X, y = data_for(estimator, n)
    assert gaps_along(estimator, grid, X, y * unit)[0].max() <= 1e-3


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("parameters", [{"max_iter": 30}, {"kernel": "sigmoid"}])
def test_where_the_start_decides_every_setting_starts_cold(parameters):
    model, grid = SVC(gamma=0.5, **parameters), {"C": [0.1, 1, 10, 100]}
    ours, theirs = (search(model, grid, cv=FOLDS).fit(*blobs(300, 3)) for search in (SVMGridSearchCV, GridSearchCV))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
