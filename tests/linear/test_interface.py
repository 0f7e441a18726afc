"""LinearSVC and LinearSVR among scikit-learn's tools and ours."""

import inspect
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import PROBLEMS, data_of, objectives
from numpy.testing import assert_allclose, assert_array_equal
from reference import output
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import svm_ext
from svm_ext import LinearSVC, LinearSVR, SVMGridSearchCV, diagnose, save_libsvm

STORED = Path(__file__).parents[1] / "stored" / "format-2"
problems = pytest.mark.parametrize("name", PROBLEMS)
estimators = pytest.mark.parametrize("estimator", [LinearSVC, LinearSVR])


@parametrize_with_checks(list(PROBLEMS.values()))
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", svm.__all__)
def test_every_name_of_sklearn_svm_is_there(name):
    theirs, ours = (inspect.signature(getattr(module, name)).parameters for module in (svm, svm_ext))
    for key, parameter in theirs.items():
        assert ours[key].kind == parameter.kind
        assert ours[key].default == parameter.default or key == "probability"


@estimators
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.filterwarnings("ignore:Liblinear failed")
def test_attributes_have_sklearns_types_and_shapes(estimator, classes, fit_intercept):
    X, y = data_of(estimator(), 50, 4, classes)
    X = X.astype(np.float32)
    kinds = estimator, getattr(svm, estimator.__name__)
    ours, theirs = (kind(fit_intercept=fit_intercept).fit(X, y) for kind in kinds)
    for name in (name for name in vars(theirs) if name.endswith("_")):
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert (type(found), np.shape(found)) == (type(expected), np.shape(expected)), name
    assert (output(ours, X).shape, output(ours, X).dtype) == (output(theirs, X).shape, output(theirs, X).dtype)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
def test_sparsify_and_densify(storage):
    X, y = data_of(LinearSVC(), 80, 30, 3)
    model = LinearSVC("l1", C=0.3).fit(X, y)
    coef, values = model.coef_, model.decision_function(X)
    model = pickle.loads(pickle.dumps(model.sparsify().sparsify()))
    assert model.coef_.nnz == np.count_nonzero(coef) < coef.size / 2
    assert_allclose(model.decision_function(storage(X)), values, atol=1e-13)
    X[0, abs(coef).sum(axis=0).argmin()] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(storage(X))
    assert_array_equal(model.densify().coef_, coef)
    with pytest.raises(NotFittedError):
        LinearSVC().sparsify()


def test_edited_and_assigned_weights_take_effect():
    X, y = data_of(LinearSVC(), 50, 4)
    model = LinearSVC().fit(X, y)
    model.coef_[0, 1:] = 0
    model.intercept_ += 1
    assert_allclose(model.decision_function(X), model.coef_[0, 0] * X[:, 0] + model.intercept_)
    by_hand = LinearSVC()
    by_hand.coef_, by_hand.intercept_, by_hand.classes_ = [[1, 0, 0, 0]], 0, ["no", "yes"]
    assert_array_equal(by_hand.predict(X) == "yes", X[:, 0] > 0)
    for name, value in ("coef_", np.ones((1, 3))), ("intercept_", np.ones(2)):
        setattr(broken := clone(model).fit(X, y), name, value)
        with pytest.raises(ValueError, match="do not fit"):
            broken.predict(X)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_crammer_singer_is_sklearns(classes, storage):
    X, y = data_of(LinearSVC(), 60, 4, classes)
    X, y = storage(X), np.array(list("cab"))[y]
    parameters = {"multi_class": "crammer_singer", "random_state": 0, "class_weight": {"a": 2}, "max_iter": 10**5}
    ours, theirs = LinearSVC(**parameters).fit(X, y), svm.LinearSVC(**parameters).fit(X, y)
    assert_array_equal(ours.coef_, theirs.coef_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert np.isnan(ours.duality_gap_).all()
    with pytest.raises(ValueError, match="crammer_singer"):
        diagnose(ours, X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC("l1", "hinge"), "needs loss='squared_hinge'"),
        (LinearSVC("l1", dual=True), "Use dual='auto'"),
        (LinearSVR(dual=False), "Use dual='auto'"),
        (LinearSVC("l3"), "'penalty' parameter of LinearSVC"),
        (LinearSVR(loss="hinge"), "'loss' parameter of LinearSVR"),
        (LinearSVC(C=np.inf), "'C' parameter"),
        (LinearSVC(max_iter=-1), "'max_iter' parameter"),
        (LinearSVR(epsilon=-1), "'epsilon' parameter"),
        (LinearSVR(intercept_scaling=0), "'intercept_scaling' parameter"),
        (LinearSVC(C=1e308), "overflows"),
        (LinearSVC(class_weight={0: 0}), "two classes with weight"),
    ],
    ids=str,
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data_of(model, 20, 3))
    assert not [name for name in vars(model) if name.endswith("_")]


@estimators
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, np.ndarray.tolist])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "overflows")])
def test_bad_values_leave_the_last_model(estimator, storage, value, message):
    X, y = data_of(estimator(), 300, 200, density=0.05)
    X = X.toarray()
    X[:, 3] = 0
    model = estimator().fit(X, y)
    expected, bad = output(model, X), X.copy()
    bad[17, 3] = value
    with pytest.raises(ValueError, match=message):
        model.fit(storage(bad), y)
    if not np.isfinite(value):
        with pytest.raises(ValueError, match=message):
            model.predict(storage(bad))
    assert_array_equal(output(model, X), expected)


@estimators
def test_bad_shapes_weights_and_indices(estimator):
    X, y = data_of(estimator(), 20, 3)
    model, broken = estimator().fit(X, y), sp.csr_array(X)
    broken.indices[5] = 3
    for call, message in [
        (lambda: model.fit(broken, y), "must be < 3"),
        (lambda: model.predict(broken), "must be < 3"),
        (lambda: model.predict(sp.csr_array(X[:, :2])), "features"),
        (lambda: model.predict(X[0]), "2D"),
        (lambda: model.fit(X, y[1:]), "inconsistent"),
        (lambda: model.fit(X, y, -np.ones(20)), "negative"),
        (lambda: model.fit(X[:0], y[:0]), "0 sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@problems
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_rows_of_zeros(name, storage):
    model = clone(PROBLEMS[name]).set_params(fit_intercept=False)
    X, y = data_of(model, 30, 200)
    assert not model.fit(storage(0 * X), y).coef_.any()
    X[2::2] = 0
    assert_allclose(
        model.fit(storage(X), y).coef_, clone(model).fit(X[X.any(axis=1)], y[X.any(axis=1)]).coef_, atol=1e-3
    )


@problems
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_search_follows_a_path_to_the_scores_of_separate_fits(name, in_pipeline, monkeypatch):
    model = clone(PROBLEMS[name]).set_params(tol=1e-9)
    X, y = data_of(model, 150, 6, 3)
    grid = {"C": [10, 0.01, 1], "fit_intercept": [True, False]} | ({"epsilon": [0, 0.5]} if "regr" in name else {})
    if in_pipeline:
        model = make_pipeline(StandardScaler(), model)
        grid = {f"{model.steps[-1][0]}__{key}": values for key, values in grid.items()}
    expected = GridSearchCV(model, grid, refit=False).fit(X, y).cv_results_
    monkeypatch.setattr("svm_ext._estimators.linear.BaseLinearSVM._fit", None)  # An ordinary fit would now fail.
    found = SVMGridSearchCV(model, grid, refit=False, error_score="raise").fit(X, y).cv_results_
    assert_allclose(found["mean_test_score"], expected["mean_test_score"], atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_search_gives_cut_off_fits_their_own_start():
    X, y = data_of(LinearSVR(), 100, 5)
    grid = {"C": [0.1, 1, 10]}
    found, expected = (kind(LinearSVR(max_iter=2), grid).fit(X, y) for kind in (SVMGridSearchCV, GridSearchCV))
    assert_array_equal(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


def test_diagnosis_of_a_known_problem():
    X, y = [[-3], [-1], [1], [2]], ["a", "a", "b", "b"]
    hard = diagnose(LinearSVC(loss="hinge", C=10).fit(X, y), X, y)
    assert (hard.pairs, hard.place[0].tolist()) == ([("a", "b")], ["outside", "on", "on", "outside"])
    assert_allclose([hard.primal_objective, hard.dual_objective, hard.margin_width], [[0.5], [0.5], [2]])
    soft = diagnose(LinearSVC().fit(X, y), X, y)  # w minimises w^2 / 2 + 2 (1 - w)^2.
    assert soft.place[0].tolist() == ["outside", "inside", "inside", "outside"] and "inside" in repr(soft)
    assert_allclose(soft.slack[0], [0, 0.2, 0.2, 0], atol=1e-9)


@problems
def test_diagnosis_shows_spoilt_weights(name):
    X, y = data_of(PROBLEMS[name], 100, 5, 3)
    model = clone(PROBLEMS[name]).fit(X, y)
    best = objectives(model, X, y)
    assert diagnose(model, X, y).kkt_gap.max() < 1e-4
    model.coef_ *= 1.5
    report = diagnose(model, X, y)
    assert_allclose([report.primal_objective, report.dual_objective], [objectives(model, X, y), best], rtol=1e-6)
    assert report.kkt_gap.max() > 0.01
    assert report.pairs == (None if "regression" in name else [(0, "rest"), (1, "rest"), (2, "rest")])


def test_plots_ring_the_rows_that_shape_the_model():
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib.figure import Figure

    for model, features, classes in (
        (LinearSVC(loss="hinge"), 2, 2),
        (LinearSVC(), 2, 3),
        (LinearSVR(epsilon=0.5), 1, 2),
    ):
        X, y = data_of(model, 40, features, classes)
        draw = svm_ext.plot.tube if features == 1 else svm_ext.plot.margin
        ax = draw(model.fit(X, y), X, y, ax=Figure().subplots())
        marked = np.vstack([rings.get_offsets().reshape(-1, 2) for rings in ax.collections[-2:]])
        is_support = (np.array(diagnose(model, X, y).place) != "outside").any(axis=0)
        assert_array_equal(np.sort(marked[:, 0]), np.sort(X[is_support, 0]))


@pytest.mark.parametrize(("classes", "shown"), [(2, "steps, gap"), (3, "3/3 problems")])
def test_verbose_shows_a_bar(classes, shown, capsys):
    LinearSVC(verbose=1).fit(*data_of(LinearSVC(), 50, 3, classes))
    assert shown in capsys.readouterr().err


def test_libsvm_file_is_refused(tmp_path):
    with pytest.raises(TypeError, match="kernel estimators"):
        save_libsvm(LinearSVC().fit([[0], [1]], [0, 1]), tmp_path / "model")


@pytest.mark.parametrize("name", ["linear_svc", "linear_svc_sparse", "linear_svr"])
def test_stored_model_gives_its_recorded_outputs(name):
    stored, recorded = (STORED / f"{name}.pickle").read_bytes(), json.loads((STORED / f"{name}.json").read_text())
    model = pickle.loads(stored)
    assert_allclose(output(model, np.array(recorded["X"])), recorded["values"], rtol=1e-12)
    assert vars(model).keys() == vars(clone(model).fit(*data_of(model, 30, 4, 3))).keys()
    for text in stored, pickle.dumps(model):
        assert b"scipy" not in text and b"svm_ext._" not in text


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_pickle_holds_only_weights_and_changes_no_bit(storage, tmp_path):
    X, y = data_of(LinearSVC(), 5000, 20, 3)
    model = LinearSVC(warm_start=True).fit(X := storage(X), y)
    assert len(pickle.dumps(model)) < 2000
    joblib.dump(model, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r"):
        for queries in X, np.ones((3, 20)):
            assert_array_equal(copy.decision_function(queries), model.decision_function(queries))
        assert copy.fit(X, y).n_iter_ < model.n_iter_
