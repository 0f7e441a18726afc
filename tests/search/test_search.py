"""SVMGridSearchCV against scikit-learn's GridSearchCV, which fits every candidate from nothing."""

import pickle
import re
import warnings

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, data_for, kernel_matrix, output, wave
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM, SVMGridSearchCV

TOL = 1e-8
GRID = {"C": [10, 0.3, 1], "gamma": ["scale", 0.1]}
PIPELINE_GRID = {f"svm__{name}": values for name, values in GRID.items()}
WEIGHT = np.random.default_rng(0).integers(0, 5, 120) * 1.0


def scaled(estimator):
    return Pipeline([("scale", StandardScaler()), ("svm", estimator)])


def mean_output(model, X, y=None):
    """A score that notices any change in the model."""
    return np.tanh(output(model, X)).mean()


def assert_same_results(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in set(theirs.cv_results_) - {"params"}:
        got, expected = ours.cv_results_[key], theirs.cv_results_[key]
        assert (type(got), got.dtype, got.shape) == (type(expected), expected.dtype, expected.shape), key
        if key.startswith("param_"):
            assert got.tolist() == expected.tolist()
        elif key.endswith("_time"):
            assert (got >= 0).all()
        else:
            assert_allclose(got, expected, atol=1e-5, err_msg=key)
    for name in "best_index_", "best_params_", "n_splits_", "multimetric_", "n_features_in_":
        assert getattr(ours, name, None) == getattr(theirs, name, None), name
    assert getattr(ours, "best_score_", None) == pytest.approx(getattr(theirs, "best_score_", None), abs=1e-5)
    assert hasattr(ours, "best_estimator_") == hasattr(theirs, "best_estimator_")


def compared(estimator, grid, X, y=None, fit=None, **options):
    ours, theirs = (
        search(estimator, grid, **{"cv": 3} | options).fit(X, y, **fit or {})
        for search in (SVMGridSearchCV, GridSearchCV)
    )
    assert_same_results(ours, theirs)
    if ours.refit:
        assert_array_equal(output(ours, X), output(theirs, X))
    return ours


@pytest.mark.parametrize(
    ("kind", "grid"),
    [
        (SVC, GRID),
        (NuSVC, {"nu": [0.3, 0.6], "gamma": ["scale", 0.1]}),
        (SVR, {"C": np.array([0.5, 5]), "epsilon": [0.05, 0.3]}),
        (NuSVR, {"C": [0.5, 5], "nu": [0.2, 0.7]}),
    ],
)
def test_same_results_as_scikit_learns_search_over_its_own_svm(kind, grid):
    X, y = data_for(kind, classes=3)
    ours = SVMGridSearchCV(kind(tol=TOL), grid, return_train_score=True).fit(X, y)
    theirs = GridSearchCV(getattr(svm, kind.__name__)(tol=TOL), grid, return_train_score=True).fit(X, y)
    assert_same_results(ours, theirs)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)


@pytest.mark.parametrize(
    "grid",
    [
        {},
        [{"kernel": ["linear"], "C": [0.1, 1]}, {"kernel": ["rbf", "poly"], "gamma": [0.1, "auto"], "degree": [2]}],
        {"class_weight": [None, "balanced", {0: 3}], "C": [1, 4]},
        {"shrinking": [True, False], "C": [2.0]},
        {"kernel": [lambda A, B: kernel_matrix("rbf", A, B), "rbf"], "C": [1, 4]},
    ],
    ids=["empty", "mixed kernels", "class weights", "booleans", "callable"],
)
def test_grids(grid):
    X, y = blobs(classes=3)
    compared(SVC(tol=TOL), grid, X, np.where(np.arange(120) < 20, 0, y), scoring="balanced_accuracy")


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc", "return_train_score": True},
        {"scoring": {"hits": make_scorer(accuracy_score), "mean": mean_output}, "refit": False},
        {"scoring": lambda model, X, y: {"a": model.score(X, y), "b": mean_output(model, X)}, "refit": "b"},
        {"scoring": ("accuracy", "f1"), "refit": lambda results: results["mean_test_f1"].argmin()},
        {"refit": lambda results: 2},
        {"refit": False},
        {"cv": ShuffleSplit(3, train_size=0.4, test_size=0.2, random_state=0), "scoring": mean_output},
        {"cv": TimeSeriesSplit(3), "scoring": mean_output},
        {"cv": [(np.arange(150) % 70, np.arange(70, 120))], "scoring": mean_output},
        {"cv": [(np.arange(120) < 70, np.arange(120) >= 70)], "scoring": mean_output},
    ],
    ids=["list", "dict", "function", "chooser", "index", "no refit", "subsets", "time", "repeated rows", "masks"],
)
def test_scoring_refit_and_cv(options):
    compared(SVC(tol=TOL), GRID, *blobs(), **options)


def test_problems_large_enough_for_the_cache():
    compared(SVC(tol=TOL), {"C": [0.5, 2]}, *blobs(1200, features=60), scoring=mean_output, refit=False)


def test_probability_scores():
    compared(SVC(tol=TOL, probability=True, random_state=0), GRID, *blobs(classes=3), scoring="neg_log_loss")


def test_one_class_without_a_target():
    compared(OneClassSVM(tol=TOL), {"nu": [0.1, 0.5], "gamma": ["scale", 1.0]}, blobs()[0], scoring=mean_output)


def test_groups():
    compared(SVR(tol=TOL), GRID, *wave(), fit={"groups": np.arange(120) // 11}, cv=GroupKFold(3))


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", mean_output])
def test_class_that_is_missing_from_a_training_fold(scoring):
    X, y = blobs(classes=3)
    y[:6] = 3
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of predicted classes that the test fold lacks
        compared(SVC(tol=TOL, class_weight="balanced"), GRID, X, y, cv=KFold(3), scoring=scoring)


@pytest.mark.parametrize("store", [np.ndarray.tolist, sp.csr_matrix, sp.coo_array, np.float32])
def test_storage(store):
    X, y = blobs()
    compared(SVC(tol=TOL), GRID, store(X), np.array(["b", "a"])[y].tolist(), scoring="roc_auc")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("piped", [False, True])
def test_data_frames(library, piped):
    frames, (X, y) = pytest.importorskip(library), wave()
    X, y = frames.DataFrame(dict(zip("abcd", X.T, strict=True))), frames.Series(y)
    if library == "pandas":
        X.index = y.index = X.index[::-1]
    search = compared(*((scaled(SVR(tol=TOL)), PIPELINE_GRID) if piped else (SVR(tol=TOL), GRID)), X, y)
    assert list(search.feature_names_in_) == list("abcd")


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("kind", [SVC, SVR])
def test_precomputed(kind, piped):
    X, y = data_for(kind)
    estimator = kind(kernel="precomputed", tol=TOL)
    search = (Pipeline([("svm", estimator)]), {"svm__C": [0.3, 3]}) if piped else (estimator, {"C": [0.3, 3]})
    compared(*search, kernel_matrix("rbf", X, X, 0.3), y, scoring=mean_output, return_train_score=True)


def test_scorer_sees_a_model_that_uses_no_held_out_row():
    X, y = blobs()

    def held_out_vectors(model, X, y):
        return np.isin(model.support_vectors_[:, 0], X[:, 0]).sum()

    assert not SVMGridSearchCV(SVC(), GRID, scoring=held_out_vectors).fit(X, y).cv_results_["mean_test_score"].any()


@pytest.mark.parametrize(("kind", "metric"), [(SVC, "accuracy"), (SVR, "r2")])
@pytest.mark.parametrize("named", [False, True])
def test_sample_weight_weights_fits_and_scores(kind, metric, named):
    X, y = data_for(kind)
    search = SVMGridSearchCV(kind(tol=TOL), GRID, cv=KFold(3), scoring=metric if named else None)
    results = search.fit(X, y, sample_weight=WEIGHT).cv_results_
    for k, (train, test) in enumerate(KFold(3).split(X)):
        models = [kind(tol=TOL, **params).fit(X[train], y[train], WEIGHT[train]) for params in results["params"]]
        expected = [model.score(X[test], y[test], WEIGHT[test]) for model in models]
        assert_allclose(results[f"split{k}_test_score"], expected, atol=1e-5)
    assert_array_equal(output(search, X), output(kind(tol=TOL, **search.best_params_).fit(X, y, WEIGHT), X))


def test_scorer_that_takes_no_weights_is_warned_of():
    with pytest.warns(UserWarning, match="unweighted"):
        compared(SVR(tol=TOL), GRID, *wave(), fit={"sample_weight": WEIGHT}, scoring=mean_output)


def test_one_of_several_scorers_takes_no_weights():
    scoring = {"r2": "r2", "mean": mean_output}
    with pytest.warns(UserWarning, match="sample_weight"):
        search = SVMGridSearchCV(SVR(), GRID, scoring=scoring, refit=False).fit(*wave(), sample_weight=WEIGHT)
    assert np.isfinite([search.cv_results_[f"mean_test_{name}"] for name in scoring]).all()


@pytest.mark.parametrize(("in_fit", "in_score"), [(True, True), (True, False), (False, True), ("other", True)])
@pytest.mark.parametrize("piped", [False, True])
def test_metadata_routing(in_fit, in_score, piped):
    with sklearn.config_context(enable_metadata_routing=True):
        estimator, grid = SVR(tol=TOL).set_fit_request(sample_weight=in_fit), GRID
        if piped:
            estimator, grid = scaled(estimator), PIPELINE_GRID
            estimator[0].set_fit_request(sample_weight=True)
        metadata = {"sample_weight": WEIGHT, "groups": np.arange(120) // 11}
        metadata |= {"other": WEIGHT[::-1]} if in_fit == "other" else {}
        scorer = get_scorer("r2").set_score_request(sample_weight=in_score)
        compared(estimator, grid, *wave(), fit=metadata, scoring=scorer, cv=GroupKFold(3))


@pytest.mark.parametrize(
    ("grid", "fit"),
    [
        (PIPELINE_GRID, {"svm__sample_weight": WEIGHT, "scale__sample_weight": WEIGHT[::-1]}),
        ({"scale__with_std": [True, False], "svm__C": [1, 5]}, {}),
        ({"scale": [MinMaxScaler(), "passthrough"], "svm__epsilon": [0.1, 0.3]}, {}),
        ([{"svm": [SVR(tol=TOL)], "svm__C": [1, 5]}, {"svm": [NuSVR(tol=TOL)], "svm__nu": [0.2, 0.6]}], {}),
    ],
    ids=["weights", "transformer's parameter", "transformer", "last step"],
)
def test_pipelines(grid, fit):
    compared(scaled(SVR(tol=TOL)), grid, *wave(), fit=fit, return_train_score=True)


def test_pipeline_over_text():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    texts = [" ".join(f"w{word}" for word in rng.integers(5 * label, 20 + 5 * label, 8)) for label in y]
    pipeline = Pipeline([("words", TfidfVectorizer()), ("svm", SVC(tol=TOL))])
    compared(pipeline, PIPELINE_GRID, texts, y, scoring=mean_output)


def test_preprocessing_is_fitted_once_for_each_fold_on_its_training_rows():
    (X, y), seen = blobs(), []

    class Spy(FunctionTransformer):
        def fit(self, X, y=None):
            seen.append(X)
            return self

    SVMGridSearchCV(Pipeline([("spy", Spy()), ("svm", SVC())]), PIPELINE_GRID, cv=KFold(3), refit=False).fit(X, y)
    assert_array_equal(seen, [X[train] for train, _ in KFold(3).split(X)])


def test_feature_selection_finds_nothing_in_noise():
    X, y = blobs(100, features=2000, apart=0)
    pipeline = Pipeline([("select", SelectKBest(k=20)), ("svm", SVC(tol=TOL))])
    leaky = SVMGridSearchCV(SVC(), GRID, cv=3).fit(SelectKBest(k=20).fit_transform(X, y), y)
    assert compared(pipeline, PIPELINE_GRID, X, y).best_score_ < 0.65 < 0.75 < leaky.best_score_


def imbalanced():
    """The largest feasible nu is 0.25 in the first of three unshuffled folds, and 0.5 or more in the others."""
    return blobs()[0], np.r_[np.arange(40) < 20, np.arange(80) % 8 == 0].astype(int)


@pytest.mark.parametrize("error_score", [np.nan, -1])
def test_infeasible_nu_scores_error_score_with_one_warning(error_score):
    estimator, grid, options = NuSVC(tol=TOL), {"nu": [0.9, 0.2, 0.4]}, {"cv": KFold(3), "error_score": error_score}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours = SVMGridSearchCV(estimator, grid, **options).fit(*imbalanced())
    expected = [FitFailedWarning, UserWarning] if np.isnan(error_score) else [FitFailedWarning]
    assert [(warning.category, warning.filename) for warning in caught] == [(kind, __file__) for kind in expected]
    assert re.search(r"(?s)4 of 9 fits failed.*nu=0\.4.*0\.25", str(caught[0].message))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_same_results(ours, GridSearchCV(estimator, grid, **options).fit(*imbalanced()))


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVR(tol=TOL), {"C": [-1, 1, "many"]}),
        (SVR(tol=TOL), {"kernel": ["unknown", "rbf"]}),
        (scaled(SVR(tol=TOL)), {"scale__with_std": ["maybe", True]}),
    ],
)
def test_invalid_candidate_fails_alone(estimator, grid):
    with pytest.warns(FitFailedWarning):
        compared(estimator, grid, *wave())


@pytest.mark.parametrize(
    ("search", "error", "message"),
    [
        (SVMGridSearchCV(NuSVC(), {"nu": [0.2, 0.9]}, error_score="raise"), ValueError, "nu=0.9"),
        (SVMGridSearchCV(NuSVC(), {"nu": [0.9]}), ValueError, "All the 5 fits failed"),
        (SVMGridSearchCV(SVC(), {"D": [1]}), ValueError, "Invalid parameter 'D'"),
        (SVMGridSearchCV(SVC(), {"nu": [0.1]}), ValueError, "Invalid parameter 'nu'"),
        (SVMGridSearchCV(SVC(), [{"C": [1]}, {"nu": [0.1]}]), ValueError, "Invalid parameter 'nu'"),
        (SVMGridSearchCV(SVC(), GRID, scoring=["accuracy", "f1"]), ValueError, "refit"),
        (SVMGridSearchCV(SVC(), GRID, refit=lambda results: 6), IndexError, "6"),
        (SVMGridSearchCV(SVC(), GRID, error_score="ignore"), ValueError, "error_score"),
        (SVMGridSearchCV(SVC(), GRID, cv=[]), ValueError, "no splits"),
    ],
)
def test_refusals(search, error, message):
    with pytest.raises(error, match=message):
        search.fit(*imbalanced())
    assert not hasattr(search, "cv_results_")


def test_pickle_clone_and_second_fit():
    (X, y), estimator = blobs(), SVC()
    search = SVMGridSearchCV(estimator, GRID).fit(X, y)
    assert vars(estimator) == vars(SVC())
    restored = pickle.loads(pickle.dumps(search))
    assert_array_equal(restored.decision_function(X), search.decision_function(X))
    assert_same_results(restored, clone(search).fit(X, y))
    assert not hasattr(search.set_params(refit=False).fit(X, y), "best_estimator_")


def test_nested_cross_validation():
    ours, theirs = (
        cross_val_score(search(SVC(tol=TOL), GRID, cv=3), *blobs(), cv=3) for search in (SVMGridSearchCV, GridSearchCV)
    )
    assert_array_equal(ours, theirs)


def assert_workers_agree_with_one_process(**options):
    for search in (SVR(tol=TOL), GRID), (scaled(SVR(tol=TOL)), PIPELINE_GRID):
        with joblib.parallel_config(backend="sequential"):
            expected = GridSearchCV(*search, cv=3).fit(*wave())
        assert_same_results(SVMGridSearchCV(*search, cv=3, **options).fit(*wave()), expected)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_two_workers(backend):
    with joblib.parallel_config(backend=backend):
        assert_workers_agree_with_one_process(n_jobs=2)


def test_dask_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        assert_workers_agree_with_one_process(n_jobs=-1)
        search = SVMGridSearchCV(SVC(), GRID, scoring=lambda *_: distributed.get_worker().state.nthreads, refit=False)
        assert_array_equal(search.fit(*blobs()).cv_results_["mean_test_score"], 2)  # only a worker can score this
