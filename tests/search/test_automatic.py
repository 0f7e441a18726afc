"""The search without a grid."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import blobs, kernel_matrix, wave
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svm_ext import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, QuantileSVR, SVMGridSearchCV
from svm_ext._search.automatic import Climb
from svm_ext._search.ranges import Axes, Axis


def stripes(n=600):
    """The best gamma is far above the first guess."""
    X = np.random.default_rng(0).uniform(0, 1, (n, 2))
    return X, np.sin(25 * X[:, 0]) > 0


@pytest.mark.parametrize("peak", [(0, 0, 0), (5.5, -4, 1), (-3, 5, -2), (4, 3.5, 0), (20, -1, 0)])
def test_the_climb_finds_the_top_of_a_ridge(peak):
    axes, seen = Axes(Axis("C", 1), Axis("gamma", 1), Axis("epsilon", 1)), []

    def evaluate(candidates):
        seen.extend(tuple(one.values()) for one in candidates)
        c, gamma, tube = (np.log([list(one.values()) for one in candidates]) / np.log(4) - peak).T
        return -((c + gamma) ** 2 + 0.5 * gamma**2 + tube**2)[:, None] + [0, 1]

    climb = Climb(axes, evaluate)
    climb.run()
    assert len(seen) == len(set(seen)) < 100
    if peak[0] > 8:
        assert climb.best.flexibility == 8
    else:
        assert_allclose(climb.best, peak, atol=0.51)


@pytest.mark.parametrize(("model", "data"), [(SVC(), stripes()), (SVR(), wave(300))], ids=["SVC", "SVR"])
def test_it_is_as_good_as_a_wide_grid_with_far_fewer_candidates(model, data):
    grid = {"C": 4.0 ** np.arange(-2, 6), "gamma": 4.0 ** np.arange(-5, 6)}
    search = SVMGridSearchCV(model).fit(*data)
    assert search.best_score_ > SVMGridSearchCV(model, grid).fit(*data).best_score_ - 0.01
    assert len(search.cv_results_["params"]) < 50


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (SVC(), {"C", "gamma"}),
        (SVC(kernel="linear"), {"C"}),
        (SVC(kernel="poly", coef0=1), {"C", "gamma"}),
        (SVC(kernel="sigmoid"), {"C", "gamma"}),
        (SVC(kernel="laplacian"), {"C", "gamma"}),
        (SVC(kernel="chi2"), {"C", "gamma"}),
        (SVC(kernel="tanimoto"), {"C"}),
        (NuSVC(), {"nu", "gamma"}),
        (SVR(), {"C", "gamma", "epsilon"}),
        (NuSVR(), {"C", "gamma", "nu"}),
        (QuantileSVR(0.8), {"C", "gamma"}),
        (LinearSVC(), {"C"}),
        (LinearSVR(), {"C", "epsilon"}),
    ],
    ids=lambda value: "-".join(sorted(value)) if isinstance(value, set) else str(value),
)
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_results_are_those_of_a_grid_search_over_the_same_candidates(model, names, storage):
    X, y = blobs(150, apart=2.5) if "SVC" in type(model).__name__ else wave(150)
    X = storage(np.maximum(X + 0.5, 0))
    search = SVMGridSearchCV(model, cv=3).fit(X, y)
    assert search.best_params_.keys() == names
    grid = [{name: [value] for name, value in one.items()} for one in search.cv_results_["params"]]
    other = GridSearchCV(model, grid, cv=3).fit(X, y)
    assert search.cv_results_.keys() == other.cv_results_.keys()
    assert_allclose(search.cv_results_["mean_test_score"], other.cv_results_["mean_test_score"], atol=0.015)
    assert search.best_score_ > 0.3
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), search.best_estimator_.predict(X))


@pytest.mark.parametrize("model", [SVR(), SVR(kernel="linear"), NuSVR(kernel="laplacian")], ids=str)
def test_units_and_offsets_change_no_score(model):
    X, y = wave(200)
    expected = SVMGridSearchCV(model).fit(X, y).best_score_
    found = SVMGridSearchCV(model).fit(1e-4 * X + 7, 1e5 * y + 1e6).best_score_
    assert found == pytest.approx(expected, abs=0.005)


def test_a_pipeline_sets_the_range_after_its_transformers():
    search = SVMGridSearchCV(make_pipeline(StandardScaler(), SVC())).fit(*load_wine(return_X_y=True))
    assert search.best_score_ > 0.97
    assert 1e-3 < search.best_params_["svc__gamma"] < 1


def test_the_users_own_kernels():
    X, y = blobs(150, apart=2.5)
    by_matrix = SVMGridSearchCV(SVC(kernel="precomputed")).fit(kernel_matrix("rbf", X, X, 0.1), y)
    by_call = SVMGridSearchCV(SVC(kernel=lambda A, B: kernel_matrix("rbf", A, B, 0.1))).fit(X, y)
    assert by_matrix.best_params_ == by_call.best_params_
    assert by_matrix.best_score_ > 0.9


def test_every_round_has_the_same_folds():
    X, y = blobs(200)
    search = SVMGridSearchCV(SVC(), cv=KFold(4, shuffle=True, random_state=np.random.RandomState(0))).fit(X, y)
    again = clone(search).set_params(cv=KFold(4, shuffle=True, random_state=0).split(X)).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], again.cv_results_["mean_test_score"])


def test_several_metrics_groups_weights_and_workers(capsys):
    X, y = blobs(200)
    search = SVMGridSearchCV(SVC(), scoring=["accuracy", "roc_auc"], refit="roc_auc", cv=GroupKFold(3), verbose=1)
    params = {"groups": np.arange(200) // 10, "sample_weight": 1 + np.arange(200) % 3}
    table = search.fit(X, y, **params).cv_results_
    assert search.best_score_ == table["mean_test_roc_auc"].max()
    assert f"{3 * len(table['params'])} fits" in capsys.readouterr().err
    assert clone(search).set_params(n_jobs=2).fit(X, y, **params).cv_results_["params"] == table["params"]


def test_nu_stays_feasible_on_unequal_classes():
    X, y = blobs(300, classes=10, apart=4)
    search = SVMGridSearchCV(NuSVC(), error_score="raise").fit(X, y == 3)
    assert search.cv_results_["param_nu"].max() <= 0.2


def test_data_that_say_nothing_end_soon():
    search = SVMGridSearchCV(SVC()).fit(np.ones((40, 3)), np.arange(40) % 2)
    assert len(search.cv_results_["params"]) < 30


@pytest.mark.parametrize("model", [OneClassSVM(), Ridge(), make_pipeline(StandardScaler(), Ridge())], ids=str)
def test_other_estimators_need_a_grid(model):
    with pytest.raises(ValueError, match="param_grid"):
        SVMGridSearchCV(model, scoring="r2").fit(*wave())


@pytest.mark.parametrize("seed", range(2, 8))
def test_a_plateau_at_the_majority_class_is_crossed(seed):
    X = np.random.default_rng(seed).normal(size=(600, 4))
    assert SVMGridSearchCV(SVC()).fit(X * [1, 100, 1, 1], X[:, 0] > 1.6).best_score_ > 0.97


def test_unscaled_features_get_the_large_c_that_they_need():
    assert SVMGridSearchCV(SVC(), cv=3).fit(*load_wine(return_X_y=True)).best_score_ > 0.85
