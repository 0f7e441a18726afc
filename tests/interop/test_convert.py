"""to_sklearn and from_sklearn."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, kernel_matrix, wave
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import svm_ext
from svm_ext import SVC, SVR, LinearSVC, OneClassSVM, QuantileSVR, SVMGridSearchCV, from_sklearn, to_sklearn

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.* deprecated:FutureWarning")

KERNEL_KINDS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
NAMES = np.array(["pear", "apple", "quince", "fig"])
METHODS = "decision_function", "score_samples", "predict", "predict_proba"
directions = pytest.mark.parametrize(
    ("source", "convert", "goal"),
    [(svm_ext, to_sklearn, sklearn.svm), (sklearn.svm, from_sklearn, svm_ext)],
    ids=["to", "from"],
)


def data_for(kind, classes=2):
    X, y = wave(160) if kind.endswith("SVR") else blobs(160, classes)
    return np.where(abs(X) > 0.4, X, 0), y if kind.endswith("SVR") else NAMES[y]


def rbf(A, B):
    return kernel_matrix("rbf", A, B, 0.3)


def assert_same_outputs(model, twin, X):
    for method in METHODS:
        assert hasattr(twin, method) == hasattr(model, method), method
        if hasattr(model, method):
            expected, found = getattr(model, method)(X), getattr(twin, method)(X)
            if method == "predict" and expected.dtype.kind != "f":
                assert_array_equal(found, expected)
            else:
                assert_allclose(found, expected, rtol=1e-9, atol=0.005 if method == "predict_proba" else 1e-9)


@directions
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize(("kind", "classes"), [(kind, 2) for kind in KERNEL_KINDS] + [("SVC", 4), ("NuSVC", 3)])
def test_a_twin_has_the_same_outputs_and_attributes(source, convert, goal, kind, classes, kernel, storage):
    X, y = data_for(kind, classes)
    X = X + 2 * (X != 0) if kind == "OneClassSVM" else X
    model = getattr(source, kind)(kernel=kernel, coef0=0.5, degree=2)
    model.set_params(**{"probability": True} if is_classifier(model) else {})
    model.fit(storage(X[:120]), y[:120])
    twin = convert(model)
    assert type(twin) is getattr(goal, kind)
    assert_same_outputs(model, twin, storage(X[120:]))
    assert_same_outputs(model, pickle.loads(pickle.dumps(twin)), X[120:])
    for name in "support_", "support_vectors_", "dual_coef_", "intercept_", "n_iter_", "shape_fit_", "coef_", "offset_":
        assert hasattr(twin, name) == hasattr(model, name)
        found, expected = getattr(twin, name, 0), getattr(model, name, 0)
        assert sp.issparse(found) == sp.issparse(expected), name
        assert_allclose(*(a.toarray() if sp.issparse(a) else a for a in (found, expected)), atol=1e-9, err_msg=name)
    assert twin.n_support_.sum() == len(twin.support_)
    assert_allclose(clone(twin).fit(X, y).n_features_in_, twin.n_features_in_)


@directions
@pytest.mark.parametrize("kind", KERNEL_KINDS)
@pytest.mark.parametrize("kernel", ["precomputed", rbf], ids=["precomputed", "callable"])
def test_the_users_own_kernels(source, convert, goal, kind, kernel):
    X, y = data_for(kind, 3)
    X = rbf(X, X[:120]) if kernel == "precomputed" else X
    model = getattr(source, kind)(kernel=kernel).fit(X[:120], y[:120])
    assert_same_outputs(model, convert(model), X[120:])


@directions
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    ("kind", "classes", "parameters"),
    [
        ("LinearSVC", 2, {}),
        ("LinearSVC", 4, {"penalty": "l1", "C": 0.1}),
        ("LinearSVC", 3, {"fit_intercept": False}),
        ("LinearSVC", 3, {"multi_class": "crammer_singer", "C": 0.01}),
        ("LinearSVR", 2, {"epsilon": 0.1}),
    ],
)
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_linear_models(source, convert, goal, kind, classes, parameters, storage):
    X, y = data_for(kind, classes)
    model = getattr(source, kind)(**parameters).fit(storage(X), y)
    model = model.sparsify() if "penalty" in parameters else model
    twin = convert(model)
    assert type(twin) is getattr(goal, kind)
    assert twin.get_params().items() >= parameters.items()
    assert_same_outputs(model, twin, storage(X))


WRAPPERS = {
    "pipeline": lambda svm: make_pipeline(StandardScaler(), FunctionTransformer(lambda X: 2 * X), svm.SVC()),
    "selector": lambda svm: make_pipeline(SelectFromModel(svm.LinearSVC(C=0.1)), svm.NuSVC()),
    "search": lambda svm: GridSearchCV(Pipeline([("svm", svm.SVC())]), {"svm": [svm.SVC(), svm.NuSVC()]}, cv=2),
    "rest": lambda svm: OneVsRestClassifier(svm.SVC()),
    "pairs": lambda svm: OneVsOneClassifier(svm.LinearSVC()),
    "calibrated": lambda svm: CalibratedClassifierCV(make_pipeline(StandardScaler(), svm.SVC()), cv=2),
    "bagging": lambda svm: BaggingClassifier(svm.SVC(), 3),
    "stacking": lambda svm: StackingClassifier([("a", svm.SVC()), ("b", svm.NuSVC())], svm.LinearSVC(), cv=2),
    "target": lambda svm: TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler()),
}


def modules_in(model):
    """Return the packages of the classes of every part."""
    seen = set()

    class Reader(pickle.Pickler):
        def persistent_id(self, part):
            seen.add(type(part).__module__.removesuffix("._classes"))
            return "code" if isinstance(part, type(rbf)) else None

    Reader(type("Sink", (), {"write": lambda self, data: None})()).dump(model)
    return seen


@directions
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_every_svm_inside_a_wrapper_is_replaced_and_the_original_is_left(source, convert, goal, wrapper):
    X, y = data_for("SVR" if wrapper == "target" else "SVC", 3)
    model = WRAPPERS[wrapper](source).fit(X, y)
    twin = convert(model)
    assert type(twin) is type(model)
    assert_same_outputs(model, twin, X + 0.1)
    assert modules_in(twin) & {"svm_ext", "sklearn.svm"} == {goal.__name__}
    assert modules_in(model) & {"svm_ext", "sklearn.svm"} == {source.__name__}


@pytest.mark.parametrize("grid", ["auto", {"svc__C": [1, 10]}])
def test_our_search_becomes_theirs_and_opens_without_us(grid, tmp_path):
    X, y = data_for("SVC", 3)
    search = SVMGridSearchCV(make_pipeline(StandardScaler(), SVC(probability=True)), grid, cv=2).fit(X, y)
    twin = to_sklearn(search)
    assert type(twin) is GridSearchCV
    assert twin.best_params_ == search.best_params_
    assert clone(twin).fit(X, y).cv_results_["params"] == search.cv_results_["params"]
    wrapped = CalibratedClassifierCV(SVMGridSearchCV(SVC(), cv=2), cv=2).fit(X, y)
    cases = [(to_sklearn(model), X, model.predict(X)) for model in (search, wrapped)]
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    script = (
        "import pickle, sys; sys.modules['svm_ext'] = None\n"
        "for model, X, y in pickle.load(open('cases', 'rb')): assert (model.predict(X) == y).all()"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_folds_from_a_generator_are_no_obstacle():
    X, y = wave(60)
    search = SVMGridSearchCV(SVR(), {"C": [1, 2]}, cv=KFold(2).split(X)).fit(X, y)
    assert_same_outputs(search, to_sklearn(search), X)


@directions
@pytest.mark.parametrize("kind", ["SVC", "LinearSVC"])
@pytest.mark.filterwarnings("error::UserWarning")
def test_feature_names_carry_over(source, convert, goal, kind):
    X, y = data_for(kind)
    table = pytest.importorskip("pandas").DataFrame(X).add_prefix("x")
    model = getattr(source, kind)().fit(table, y)
    assert_same_outputs(model, twin := convert(model), table)
    with pytest.raises(ValueError, match="feature names"):
        twin.predict(table.add_prefix("other"))


@directions
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
def test_a_model_without_support_vectors(source, convert, goal, storage):
    X, y = wave(30)
    model = source.SVR(epsilon=100).fit(storage(X), y)
    assert_same_outputs(model, convert(model), storage(X))


def test_what_only_we_have():
    X, y = data_for("SVC", 4)
    weightless = SVC(probability=True, class_weight={"fig": 0}).fit(X.astype(np.float32), y)
    changed = SVC(kernel="poly").fit(X, y).set_params(kernel="laplacian", degree=7, coef0=3)
    moved = OneClassSVM().fit(X)
    moved.offset_ = 3
    for model in weightless, changed, moved, QuantileSVR(0.9).fit(X, X[:, 0]):
        assert_same_outputs(model, to_sklearn(model), X + 0.1)


@directions
def test_a_twin_shares_no_array(source, convert, goal):
    model = source.SVC().fit(*data_for("SVC"))
    arrays = [[a for a in vars(one).values() if isinstance(a, np.ndarray)] for one in (model, convert(model))]
    assert not any(np.shares_memory(a, b) for a in arrays[0] for b in arrays[1])
    assert goal is svm_ext or all(a.flags.writeable for a in arrays[1])


def test_an_imported_model_has_no_certificate_but_can_be_saved_and_warm_started(tmp_path):
    X, y = blobs(100, 3)
    twin = from_sklearn(sklearn.svm.SVC(tol=1e-6).fit(X, y))
    assert np.isnan(twin.kkt_gap_).all() and twin.probability is False
    with pytest.raises(ValueError, match="from scikit-learn"):
        svm_ext.diagnose(twin, X, y)
    svm_ext.save_libsvm(twin, tmp_path / "model")
    assert_same_outputs(twin, to_sklearn(svm_ext.load_libsvm(tmp_path / "model")), X)
    assert twin.set_params(warm_start=True).fit(X, y).n_iter_.sum() < 10


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "cosine", "tanimoto", "intersection"])
def test_a_new_kernel_has_no_twin(kernel):
    X, y = blobs(50)
    with pytest.raises(ValueError, match=f"{kernel} kernel has no twin"):
        to_sklearn(make_pipeline(SVC(kernel=kernel)).fit(abs(X), y))


def test_vectors_too_wide_for_them_have_no_twin():
    X = sp.csr_array(([1.0, 2.0], [0, 2**33], [0, 1, 2]), shape=(2, 2**34))
    with pytest.raises(ValueError, match="64-bit"):
        to_sklearn(SVC().fit(X, [0, 1]))


@directions
def test_what_is_refused(source, convert, goal):
    X, y = blobs(50)
    with pytest.raises(NotFittedError):
        convert(make_pipeline(source.SVC()))
    for other in Ridge().fit(X, y), goal.SVC().fit(X, y), goal.LinearSVC().fit(X, y), None:
        with pytest.raises(ValueError, match=f"an SVM of {source.__name__}"):
            convert(other)
    with pytest.raises(ValueError, match="subclass"):
        convert(type("Own", (source.SVC,), {})().fit(X, y))


@directions
@pytest.mark.parametrize("method", ["decision_function", "predict_proba"])
def test_a_twin_that_predicts_otherwise_is_refused(source, convert, goal, method, monkeypatch):
    model = source.SVC(probability=True).fit(*blobs(50))
    right = getattr(sklearn.svm.SVC, method)
    monkeypatch.setattr(sklearn.svm.SVC, method, lambda self, X: 0.9 * right(self, X))
    with pytest.raises(ValueError, match=f"{method} differs"):
        convert(model)


def test_sums_that_cancel_in_scikit_learn_are_refused():
    X, y = blobs(100)
    with pytest.raises(ValueError, match="far from zero"):
        to_sklearn(SVC(kernel="linear").fit(X + 1e13, y))


def test_a_linear_twin_has_our_attributes():
    X, y = blobs(100, 3)
    assert vars(from_sklearn(sklearn.svm.LinearSVC().fit(X, y))).keys() == vars(LinearSVC().fit(X, y)).keys()


def test_only_a_fitted_svm_needs_a_kernel_that_they_have():
    X, y = blobs(60)
    search = SVMGridSearchCV(SVC(kernel="laplacian"), {"kernel": ["rbf"]}, cv=2).fit(X, y)
    assert_same_outputs(search, to_sklearn(search), X)


def test_their_model_that_has_lost_a_class_is_refused():
    X, y = blobs(60, 3)
    with pytest.raises(ValueError, match="no weight"):
        from_sklearn(sklearn.svm.SVC().fit(X, y, sample_weight=1.0 * (y != 1)))
