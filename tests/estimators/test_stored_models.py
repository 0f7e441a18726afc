"""Pickles last. The files in stored/ are never rewritten.

A new format adds a folder, by running this file with tests/ on PYTHONPATH.
"""

import io
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import data_for, dense, output
from sklearn.base import clone

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM, diagnose
from svm_ext._estimators.pickling import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"
MODELS = {
    "svc": SVC(probability=True, random_state=0, class_weight="balanced"),
    "svc_sparse": SVC(kernel="linear", C=2.0),
    "nu_svc": NuSVC(kernel="poly", degree=2, coef0=1.0),
    "svr": SVR(epsilon=0.2),
    "nu_svr": NuSVR(kernel="sigmoid", gamma=0.05),
    "one_class": OneClassSVM(nu=0.3),
}
METHODS = ["predict", "decision_function", "predict_proba", "score_samples"]
models = pytest.mark.parametrize("name", MODELS)
versions = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def fitted(name):
    X, y = data_for(MODELS[name], 24, classes=2 if name == "nu_svc" else 3)
    X = sp.csr_matrix(X * (abs(X) > 1)) if "sparse" in name else X
    return clone(MODELS[name]).fit(X, y), X, y


def opened(name, version):
    return pickle.loads((STORED / f"format-{version}" / f"{name}.pickle").read_bytes())


def outputs(model, X):
    return {method: getattr(model, method)(X).tolist() for method in METHODS if hasattr(model, method)}


def names_in(stored):
    names = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Reader(io.BytesIO(stored)).load()
    return names


@pytest.mark.filterwarnings("error")
@versions
@models
def test_stored_model_gives_its_recorded_outputs(name, version, instruction_set):
    model = opened(name, version)
    recorded = json.loads((STORED / f"format-{version}" / f"{name}.json").read_text())
    found = outputs(model, np.array(recorded.pop("X")))
    assert model.get_params() == MODELS[name].get_params()
    assert found.keys() == recorded.keys()
    for method, expected in recorded.items():
        assert_allclose(found[method], expected, rtol=1e-9, atol=1e-9, err_msg=method)


@versions
@models
def test_stored_model_has_every_public_attribute(name, version):
    model, fresh = opened(name, version), fitted(name)[0]
    assert vars(model).keys() == vars(fresh).keys()
    for attribute in (key for key in dir(fresh) if key.endswith("_") and key[0] != "_" and hasattr(fresh, key)):
        found, expected = getattr(model, attribute), getattr(fresh, attribute)
        assert (type(found), np.shape(found)) == (type(expected), np.shape(expected)), attribute
        assert dense(found).dtype == dense(expected).dtype, attribute
        # These three depend on the solver's route, or on a calibration that may improve.
        if attribute not in ("n_iter_", "probA_", "probB_") and expected is not None:
            assert_allclose(dense(found), dense(expected), atol=0.02, err_msg=attribute)


@versions
@models
def test_stored_model_can_be_diagnosed(name, version):
    model, (fresh, X, y) = opened(name, version), fitted(name)
    found, expected = diagnose(model, X, y), diagnose(fresh, X, y)
    assert_allclose(found.kkt_gap, model.kkt_gap_, atol=1e-9)
    assert_allclose(found.dual_objective, expected.dual_objective, rtol=1e-3)
    assert found.nu == expected.nu


@versions
@models
def test_stored_model_is_a_warm_start(name, version):
    model, (fresh, X, y) = opened(name, version), fitted(name)
    model.set_params(warm_start=True).fit(X, y)
    assert np.sum(model.n_iter_) < np.sum(fresh.n_iter_) / 2
    assert_allclose(output(model, X), output(fresh, X), atol=0.01)


@versions
@models
def test_stored_model_can_be_stored_again(name, version):
    model, X = opened(name, version), fitted(name)[1]
    assert outputs(pickle.loads(pickle.dumps(model)), X) == outputs(model, X)


@models
def test_state_changes_only_with_the_format_version(name):
    class State:
        def __setstate__(self, state):
            self.keys = keys_of(state)

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            return State if module == "svm_ext" else super().find_class(module, name)

    def keys_of(state):
        """A parameter with a default may be added to a format."""
        return {
            key: keys_of(value) if isinstance(value, dict) else None
            for key, value in state.items()
            if key != "time_limit"
        }

    stored = (STORED / f"format-{FORMAT_VERSION}" / f"{name}.pickle").read_bytes()
    assert Reader(io.BytesIO(stored)).load().keys == keys_of(fitted(name)[0].__getstate__())


@models
def test_pickle_names_only_the_public_class_and_numpy(name):
    model, X, _ = fitted(name)
    model.predict(X)  # whatever this prepares must stay out
    for stored in pickle.dumps(model), *(file.read_bytes() for file in STORED.glob(f"*/{name}.pickle")):
        assert {n for n in names_in(stored) if not n.startswith("numpy.")} == {f"svm_ext.{type(model).__name__}"}


@models
def test_round_trip_changes_no_bit(name):
    model, X, _ = fitted(name)
    assert outputs(pickle.loads(pickle.dumps(model)), X) == outputs(model, X)
    assert vars(pickle.loads(pickle.dumps(MODELS[name]))) == vars(MODELS[name])


@models
def test_memory_mapped_model_predicts_and_warm_starts(name, tmp_path):
    model, X, y = fitted(name)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert isinstance(mapped.intercept_, np.memmap) and not mapped.intercept_.flags.writeable
    assert outputs(mapped, X) == outputs(model, X)
    assert_array_equal(*(output(m.set_params(warm_start=True).fit(X, y), X) for m in (mapped, model)))


def test_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("svm_ext._estimators.pickling.FORMAT_VERSION", FORMAT_VERSION + 1)
        stored = pickle.dumps(fitted("svc")[0])
    with pytest.raises(ValueError, match=f"format {FORMAT_VERSION + 1}.*Upgrade svm_ext"):
        pickle.loads(stored)


if __name__ == "__main__":
    folder = STORED / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    queries = np.random.default_rng(1).standard_normal((5, 4)).round(2)
    for name in MODELS:
        model = fitted(name)[0]
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        (folder / f"{name}.json").write_text(json.dumps({"X": queries.tolist()} | outputs(model, queries)) + "\n")
