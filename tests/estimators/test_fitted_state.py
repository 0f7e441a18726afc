"""The fitted attributes are the model: they cannot be edited in place, and assigning one takes effect."""

import copy
import pickle
from contextlib import suppress

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, blobs, data_for, dense, gram, output, wave

from svm_ext import SVC, SVR, NuSVC, load_libsvm, save_libsvm

COPIES = {
    "itself": lambda model: model,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle 4": lambda model: pickle.loads(pickle.dumps(model, protocol=4)),
    "pickle 5": lambda model: pickle.loads(pickle.dumps(model, protocol=5)),
}
stores = pytest.mark.parametrize("store", [np.asarray, sp.csr_array])


def assert_read_only(model):
    names = [name for name in vars(model) if name.endswith("_")] + ["coef_"] * (model.kernel == "linear")
    assert {"support_", "support_vectors_", "dual_coef_", "intercept_", "n_support_", "kkt_gap_"} <= set(names)
    for name in names:
        value = getattr(model, name)
        for array in (value.data, value.indices, value.indptr) if sp.issparse(value) else (value,):
            if isinstance(array, np.ndarray):
                with pytest.raises(ValueError, match="read-only"):
                    array[...] = 0


@stores
@pytest.mark.parametrize("route", COPIES)
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_edits_in_place_are_refused(kind, route, store):
    X, y = data_for(kind, 60, classes=3)
    model = kind(kernel="linear", **{"probability": True} if kind in (SVC, NuSVC) else {}).fit(store(X), y)
    assert_read_only(COPIES[route](model))


def test_edits_of_a_model_from_a_libsvm_file_are_refused(tmp_path):
    save_libsvm(SVC(probability=True).fit(*blobs(classes=3)), tmp_path / "model")
    assert_read_only(load_libsvm(tmp_path / "model"))


def edit_entry(matrix):
    matrix[0, matrix.indices[0]] = 9


def edit_scale(matrix):
    matrix *= 2


def edit_values(matrix):
    matrix.data = 2 * matrix.data


@pytest.mark.parametrize("name", ["dual_coef_", "support_vectors_"])
@pytest.mark.parametrize("edit", [edit_entry, edit_scale, edit_values])
def test_an_edit_of_a_sparse_attribute_cannot_part_a_model_from_its_copies(name, edit):
    X, y = wave()
    model = SVR().fit(sp.csr_array(X), y)
    model.predict(X)
    with suppress(ValueError):
        edit(getattr(model, name))
    assert_array_equal(model.predict(X), copy.deepcopy(model).predict(X))


@stores
def test_the_users_arrays_stay_writeable(store):
    X, y = blobs()
    X, weight = store(X), np.ones(len(y))
    model = SVC().fit(X, y, weight)
    model.intercept_ = intercept = np.array([0.25])
    assert all(array.flags.writeable for array in (X.data if sp.issparse(X) else X, y, weight, intercept))
    intercept[0] = 9
    assert model.intercept_ == 0.25


@stores
@pytest.mark.parametrize("name", ["dual_coef_", "support_vectors_", "intercept_"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_assignment_takes_effect_and_survives_copies(kind, kernel, name, store):
    X, y = data_for(kind, 60)
    model = kind(kernel=kernel, gamma=0.3).fit(store(X + 1), y)
    before, earlier_copy = output(model, X), copy.copy(model)
    setattr(model, name, 1.5 * getattr(model, name))
    expected = gram(model, X, model.support_vectors_) @ dense(model.dual_coef_)[0] + model.intercept_
    assert abs(expected - before).max() > 1e-6
    for route in COPIES.values():
        assert_allclose(output(route(model), X), expected, atol=1e-10)
    assert_read_only(model)
    assert_array_equal(output(earlier_copy, X), before)


def test_an_assignment_reaches_the_labels_of_a_large_batch():
    X, y = blobs(1200, apart=0.5)
    model = SVC().fit(X, y)
    before = model.predict(X)
    model.dual_coef_, model.intercept_ = -model.dual_coef_, -model.intercept_
    assert_array_equal(model.predict(X), 1 - before)


def test_assigned_classes_rename_the_predictions():
    X, y = blobs(classes=3)
    model, names = SVC().fit(X, y), np.array(["ash", "elm", "oak"])
    before = model.predict(X)
    model.classes_ = names.tolist()
    assert_array_equal(copy.deepcopy(model).predict(X), names[before])


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_parameters_set_after_a_fit_leave_its_predictions_alone(kind):
    X, y = data_for(kind)
    expected = output(kind().fit(X, y), X)
    assert_array_equal(output(kind().fit(X, y).set_params(kernel="precomputed", gamma=9.0), X), expected)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_subclass_whose_instances_are_all_equal_and_unhashable(kind):
    class Equal(kind):
        def __eq__(self, other):
            return True

    assert Equal.__hash__ is None
    X, y = data_for(kind)
    models = {gamma: Equal(gamma=gamma).fit(X, y) for gamma in (0.1, 2.0)}
    for gamma, model in models.items():
        assert_array_equal(output(model, X), output(kind(gamma=gamma).fit(X, y), X))
