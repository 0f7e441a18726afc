"""Sharing work never changes a score. Whatever the search cannot share gets the ordinary fits of GridSearchCV."""

import warnings

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, kernel_matrix, output, wave
from sklearn import svm
from sklearn.callback import FitCallback
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from svm_ext import SVC, SVR, NuSVC, SVMGridSearchCV

TOL = 1e-8
CS = [5, 0.2, 1]


def fingerprint(model, X, y):
    """A score that notices any change in the model."""
    return np.tanh(output(model, X) + 0.3).mean()


def assert_same_scores(estimator, grid, X, y, atol=1e-5, **options):
    """Also assert that the user's data are left as GridSearchCV leaves them. Return our table."""
    options = {"cv": 3, "scoring": fingerprint, "return_train_score": True, "error_score": "raise"} | options
    given = X.copy(), X.copy()
    ours = SVMGridSearchCV(estimator, grid, **options).fit(given[0], y)
    theirs = GridSearchCV(estimator, grid, **options).fit(given[1], y)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key in (key for key in theirs.cv_results_ if key.startswith(("split", "mean_test", "rank"))):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], rtol=0, atol=atol, err_msg=key)
    assert_array_equal(*given)
    if ours.refit:
        assert ours.best_params_ == theirs.best_params_
        assert_array_equal(output(ours, X.copy()), output(theirs, X.copy()))
    return ours.cv_results_


def halve_in_place(X):
    X *= 0.5
    return X


@pytest.mark.parametrize(
    ("in_place", "copying"),
    [
        (MinMaxScaler(copy=False), MinMaxScaler()),
        (FunctionTransformer(halve_in_place), FunctionTransformer(lambda X: X / 2)),
    ],
)
@pytest.mark.parametrize("scoring", [fingerprint, "r2"])
def test_transformer_that_writes_to_its_input(in_place, copying, scoring):
    (X, y), grid = wave(), {"svr__C": CS, "svr__gamma": [0.2, "scale"]}
    X, pipeline = 3 * X - 7, make_pipeline(in_place, SVR(tol=TOL))
    assert_same_scores(pipeline, grid, X, y, scoring=scoring, return_train_score=False)
    # GridSearchCV would score training rows that have been transformed twice, so it gets a transformer that copies.
    options = {"cv": 3, "scoring": scoring, "return_train_score": True, "refit": False}
    ours = SVMGridSearchCV(pipeline, grid, **options).fit(X, y)
    theirs = GridSearchCV(make_pipeline(copying, SVR(tol=TOL)), grid, **options).fit(X, y)
    assert_allclose(ours.cv_results_["mean_train_score"], theirs.cv_results_["mean_train_score"], atol=1e-5)


def test_scorer_that_writes_to_its_input():
    def scorer(model, X, y):
        return fingerprint(model, halve_in_place(X), y)

    assert_same_scores(SVR(gamma=0.3, tol=TOL), {"C": CS}, *wave(), scoring=scorer)


class ClippedSVR(SVR):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, np.clip(y, *np.quantile(y, [0.3, 0.7])), sample_weight)


class PipelineOnHalf(Pipeline):
    def fit(self, X, y=None, **params):
        return super().fit(X[::2], y[::2], **params)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (ClippedSVR(), "C"),
        (make_pipeline(StandardScaler(), ClippedSVR()), "clippedsvr__C"),
        (PipelineOnHalf([("scale", StandardScaler()), ("svr", SVR())]), "svr__C"),
        (TransformedTargetRegressor(SVR(), func=np.arcsinh, inverse_func=np.sinh), "regressor__C"),
        (make_pipeline(MinMaxScaler(), make_pipeline(StandardScaler(), SVR())), "pipeline__svr__C"),
        (svm.SVR(), "C"),
        (Ridge(), "alpha"),
    ],
    ids=["subclass", "piped subclass", "Pipeline subclass", "target", "nested", "scikit-learn's", "no SVM"],
)
def test_other_estimators_get_ordinary_fits(estimator, name):
    assert_same_scores(estimator, {name: CS}, *wave(), atol=0)


def test_one_vs_rest():
    assert_same_scores(OneVsRestClassifier(SVC()), {"estimator__C": CS}, *blobs(classes=3), atol=0)


def test_pipeline_whose_preprocessing_is_a_pipeline():
    pipeline = make_pipeline(make_pipeline(MinMaxScaler(), StandardScaler()), SVR(tol=TOL))
    assert_same_scores(pipeline, {"svr__C": CS, "pipeline__standardscaler__with_std": [True, False]}, *wave())


def test_last_steps_of_several_kinds():
    last_steps = [SVR(tol=TOL), ClippedSVR(), svm.SVR(gamma=1.0)]
    grid = [{"svr": last_steps, "svr__C": CS}, {"svr": [Ridge()]}]
    assert_same_scores(make_pipeline(StandardScaler(), SVR()), grid, *wave())


def indefinite(A, B):
    return kernel_matrix("sigmoid", A, B, 0.8, -1)


@pytest.mark.parametrize("kernel", ["sigmoid", "poly", "precomputed", indefinite])
def test_kernel_that_may_be_indefinite_gets_ordinary_fits(kernel):
    X, y = blobs(150, 3)
    X = indefinite(X, X) if kernel == "precomputed" else X
    assert_same_scores(SVC(kernel=kernel, gamma=0.8, coef0=-1), {"C": CS}, X, y, atol=0)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_grid_that_mixes_convex_problems_with_others(piped, n_jobs):
    grid = {"kernel": ["sigmoid", "rbf", "poly", indefinite], "coef0": [-1, 0.5], "C": [2, 0.2]}
    estimator = SVC(gamma=0.3, tol=TOL)
    if piped:
        estimator, grid = make_pipeline(StandardScaler(), estimator), {f"svc__{k}": v for k, v in grid.items()}
    with joblib.parallel_config(backend="threading"):
        assert_same_scores(estimator, grid, *blobs(90, 3), n_jobs=n_jobs, refit=False, cv=2)


def test_grid_that_mixes_a_precomputed_kernel_with_rbf():
    X, y = wave(60)
    assert_same_scores(SVR(tol=TOL), {"kernel": ["precomputed", "rbf"], "C": CS}, kernel_matrix("rbf", X, X), y)


@pytest.mark.parametrize("cv", [ShuffleSplit(3, test_size=0.3, random_state=1), KFold(3, shuffle=True, random_state=1)])
@pytest.mark.parametrize("seed", [3, np.random.RandomState(3)], ids=["integer", "generator"])
@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_come_from_the_same_inner_folds(classes, seed, cv):
    estimator = SVC(gamma=0.2, tol=TOL, probability=True, random_state=seed)
    assert_same_scores(estimator, {"C": CS}, *blobs(classes=classes), scoring="neg_log_loss", cv=cv)


@pytest.mark.parametrize("attribute", ["support_", "shape_fit_", "n_support_", "class_weight_", "C"])
def test_scorer_sees_the_attributes_of_an_ordinary_fit(attribute):
    def scorer(model, X, y):
        values = np.ravel(getattr(model, attribute))
        return values @ np.arange(1.0, len(values) + 1)

    estimator = SVC(gamma=0.3, tol=TOL, class_weight="balanced")
    assert_same_scores(estimator, {"C": CS}, *blobs(100, 3), scoring=scorer, refit=False)


def test_callbacks_hear_what_they_hear_from_grid_search_cv():
    class Listener(FitCallback):
        def __init__(self):
            self.heard = []

        def setup(self, estimator, context):
            self.heard.append("setup")

        def teardown(self, estimator, context):
            self.heard.append("teardown")

        def on_fit_task_begin(self, estimator, context):
            self.heard.append(("begin", context.task_name))

        def on_fit_task_end(self, estimator, context):
            self.heard.append(("end", context.task_name))

    ours, theirs = Listener(), Listener()
    SVMGridSearchCV(SVC(), {"C": CS}, cv=2).set_callbacks(ours).fit(*blobs())
    GridSearchCV(SVC(), {"C": CS}, cv=2).set_callbacks(theirs).fit(*blobs())
    assert ours.heard == theirs.heard
    assert len(ours.heard) > 2 * 2 * len(CS)


def fails_at_one(model, X, y):
    if model.C == 1:
        raise ArithmeticError("no score for this model")
    return fingerprint(model, X, y)


@pytest.mark.filterwarnings("ignore:One or more of the", "ignore:Scoring failed")
@pytest.mark.parametrize("error_score", [np.nan, -7])
@pytest.mark.parametrize("scoring", [fails_at_one, {"score": fails_at_one, "r2": "r2"}], ids=["alone", "one of two"])
def test_scorer_that_fails_scores_error_score(scoring, error_score):
    options = {"scoring": scoring, "error_score": error_score, "refit": False}
    table = assert_same_scores(SVR(tol=TOL), {"C": CS}, *wave(), **options)
    assert_array_equal(table["mean_test_score"][CS.index(1)], error_score)
    with pytest.warns(UserWarning, match="(?s)Scoring failed.*ArithmeticError: no score for this model"):
        SVMGridSearchCV(SVR(), {"C": CS}, **options).fit(*wave())


@pytest.mark.parametrize("scoring", [fails_at_one, {"score": fails_at_one, "r2": "r2"}], ids=["alone", "one of two"])
def test_scorer_that_fails_raises_on_request(scoring):
    with pytest.raises(ArithmeticError, match="no score"):
        SVMGridSearchCV(SVR(), {"C": CS}, scoring=scoring, refit=False, error_score="raise").fit(*wave())


@pytest.mark.filterwarnings("ignore:One or more of the", "ignore:invalid value:RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_non_finite_scores_are_warned_of_and_ranked_as_in_scikit_learn(value):
    def scorer(model, X, y):
        return value if model.C == 1 else fingerprint(model, X, y)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        SVMGridSearchCV(SVR(), {"C": CS}, scoring=scorer, return_train_score=True).fit(*wave())
    found = [str(warning.message).partition(":")[0] for warning in caught]
    assert found == [f"One or more of the {side} scores are non-finite" for side in ("test", "train")]
    assert_same_scores(SVR(tol=TOL), {"C": CS}, *wave(), scoring=scorer)


@pytest.mark.filterwarnings("error")
def test_finite_scores_draw_no_warning():
    SVMGridSearchCV(NuSVC(), {"nu": [0.4, 0.6]}, return_train_score=True).fit(*blobs())
