"""One changed import: the same interface and answers as sklearn.svm, and at home among scikit-learn's tools."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, KERNELS, blobs, data_for, dense, output
from sklearn import config_context, svm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM

estimators = pytest.mark.parametrize("estimator", ESTIMATORS)
classifiers = pytest.mark.parametrize("estimator", [SVC, NuSVC])


def peer(estimator):
    return getattr(svm, estimator.__name__)


def both(estimator, X, y, weight=None, **parameters):
    return [kind(tol=1e-7, **parameters).fit(X, y, weight) for kind in (estimator, peer(estimator))]


def expected_failures(estimator):
    return {"check_class_weight_classifiers": "its weights make nu infeasible"} if type(estimator) is NuSVC else {}


@parametrize_with_checks(
    [SVC(tol=1e-10), NuSVC(nu=0.3, tol=1e-10), SVR(tol=1e-10), NuSVR(tol=1e-10), OneClassSVM(tol=1e-10)],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # random labels can leave nu no margin
def test_estimator_checks(estimator, check):
    check(estimator)


@estimators
def test_parameters_and_tags(estimator):
    ours, theirs = estimator().get_params(), peer(estimator)().get_params()
    if "probability" in ours:
        theirs["probability"] = False  # deprecated there
    assert ours == theirs | {"n_jobs": None, "warm_start": False, "time_limit": None}
    for kernel in ("rbf", "precomputed"):
        ours, theirs = get_tags(estimator(kernel=kernel)), get_tags(peer(estimator)(kernel=kernel))
        assert (ours.estimator_type, ours.input_tags.pairwise) == (theirs.estimator_type, theirs.input_tags.pairwise)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("estimator", "classes"), [*((kind, 2) for kind in ESTIMATORS), (SVC, 4), (NuSVC, 3)])
def test_attributes_and_outputs(estimator, classes, kernel, storage):
    X, y = data_for(estimator, 45, classes, features=50)  # of full rank, so the coefficients are unique
    X, y = storage(X[::-1] * (abs(X[::-1]) > 0.3)), y[::-1]
    ours, theirs = both(estimator, X, y, kernel=kernel, gamma=0.005 if kernel == "sigmoid" else "scale", coef0=0.2)
    names = ["support_", "support_vectors_", "dual_coef_", "intercept_", "coef_", "offset_", "classes_"]
    if estimator in (SVC, NuSVC):
        names += ["class_weight_", "n_support_"]
    else:  # after a sparse fit, scikit-learn's n_support_ holds the number of features
        assert ours.n_support_.tolist() == [len(theirs.support_)]
    for name in [*names, "shape_fit_", "fit_status_", "n_features_in_"]:
        assert hasattr(ours, name) == hasattr(theirs, name), name
        mine, other = getattr(ours, name, 0), getattr(theirs, name, 0)
        assert (type(mine), dense(mine).shape, dense(mine).dtype) == (
            type(other),
            dense(other).shape,
            dense(other).dtype,
        )
        assert_allclose(dense(mine), dense(other), atol=1e-4, err_msg=name)
    assert (type(ours.n_iter_), np.shape(ours.n_iter_)) == (type(theirs.n_iter_), np.shape(theirs.n_iter_))
    queries = storage(np.random.default_rng(1).standard_normal((30, 50)))
    for method in ("predict", "decision_function", "score_samples"):
        assert hasattr(ours, method) == hasattr(theirs, method), method
        if hasattr(ours, method):
            assert_allclose(getattr(ours, method)(queries), getattr(theirs, method)(queries), atol=1e-4)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
@pytest.mark.parametrize(
    ("estimator", "load"),
    [(SVC, load_digits), (NuSVC, load_wine), (SVR, load_diabetes), (NuSVR, load_diabetes), (OneClassSVM, load_wine)],
)
def test_real_data(estimator, load, gamma):
    X, y = load(return_X_y=True)
    X = 0.7 * scale(X[:800])
    ours, theirs = both(estimator, X[::2], y[:800:2], gamma=gamma)
    assert_allclose(output(ours, X[1::2]), output(theirs, X[1::2]), atol=1e-4)


def test_weights():
    X, y = blobs(300, classes=3)
    ours, theirs = both(SVC, X, y, np.linspace(0.1, 3, 300), gamma=0.3, class_weight={0: 4, 1: 0.5})
    assert_allclose(output(ours, X), output(theirs, X), atol=1e-4)


@classifiers
@pytest.mark.parametrize(("shape", "break_ties"), [("ovo", False), ("ovr", False), ("ovr", True)])
def test_shapes_of_the_decision_function_and_ties(estimator, shape, break_ties):
    X, y = blobs(100, classes=5, features=5, apart=0.7)
    queries = blobs(500, features=5, seed=1)[0]
    ours, theirs = both(estimator, X, np.array(list("dbeac"))[y], decision_function_shape=shape, break_ties=break_ties)
    assert_allclose(ours.decision_function(queries), theirs.decision_function(queries), atol=1e-4)
    labels = ours.predict(queries)
    assert_array_equal(labels, theirs.predict(queries))
    ours.set_params(decision_function_shape="ovr", break_ties=not break_ties)
    assert (ours.predict(queries) != labels).any(), "no query has tied votes"


def test_ties_cannot_be_broken_one_against_one():
    X, y = blobs(classes=3)
    with pytest.raises(ValueError, match="break_ties"):
        SVC(break_ties=True, decision_function_shape="ovo").fit(X, y).predict(X)


def test_grid_search_over_a_pipeline():
    X, y = load_breast_cancer(return_X_y=True)
    grid = {"svc__C": [0.1, 10], "svc__kernel": ["linear", "rbf"]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), kind(tol=1e-6)), grid, cv=3).fit(X, y) for kind in (SVC, svm.SVC)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("estimator", [SVC, NuSVR])
def test_cross_validation_cuts_a_precomputed_kernel_both_ways(estimator):
    X, y = data_for(estimator)
    precomputed = cross_val_score(estimator(kernel="precomputed", tol=1e-7), X @ X.T, y)
    assert_allclose(precomputed, cross_val_score(estimator(kernel="linear", tol=1e-7), X, y), atol=1e-5)


def test_one_vs_rest():
    X, y = blobs(classes=4)
    ours, theirs = (OneVsRestClassifier(kind(tol=1e-7)).fit(X, y) for kind in (SVC, svm.SVC))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@estimators
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_clone_and_pickle(estimator, storage):
    X, y = data_for(estimator, classes=3)
    model = estimator(kernel="poly", degree=2, coef0=1, n_jobs=1).fit(storage(X), y)
    assert not hasattr(clone(model), "support_")
    assert_array_equal(output(clone(model).fit(storage(X), y), X), output(model, X))
    assert_array_equal(output(pickle.loads(pickle.dumps(model)), X), output(model, X))


@estimators
def test_metadata_routing_delivers_weights(estimator):
    (X, y), weight = data_for(estimator), np.arange(120) % 3 + 0.5
    with config_context(enable_metadata_routing=True):
        model = estimator().set_fit_request(sample_weight="importance")
        folds = cross_validate(
            model, X, y, cv=KFold(2), scoring=lambda *_: 0, params={"importance": weight}, return_estimator=True
        )
    assert_array_equal(output(folds["estimator"][0], X), output(estimator().fit(X[60:], y[60:], weight[60:]), X))


@estimators
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames_and_their_feature_names(estimator, library):
    frames, (X, y) = pytest.importorskip(library), data_for(estimator)
    frame = frames.DataFrame(dict(zip("abcd", X.T, strict=True)))
    model = estimator().fit(frame, frames.Series(y), frames.Series(np.ones(len(y))))
    assert model.feature_names_in_.tolist() == list("abcd")
    assert_array_equal(output(model, frame), output(estimator().fit(X, y), X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("badc")])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")
