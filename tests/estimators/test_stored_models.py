"""Pickles last. The files in stored/ are never rewritten: a new format adds a folder, by running this file."""

import io
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import data_for, output
from sklearn.base import clone

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM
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


def fitted(name):
    X, y = data_for(MODELS[name], 24, classes=2 if name == "nu_svc" else 3)
    X = sp.csr_matrix(X * (abs(X) > 1)) if "sparse" in name else X
    return clone(MODELS[name]).fit(X, y), X, y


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
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@models
def test_stored_model_gives_its_recorded_outputs(name, version, instruction_set):
    folder = STORED / f"format-{version}"
    model = pickle.loads((folder / f"{name}.pickle").read_bytes())
    recorded = json.loads((folder / f"{name}.json").read_text())
    found = outputs(model, np.array(recorded.pop("X")))
    assert model.get_params() == MODELS[name].get_params()
    assert found.keys() == recorded.keys()
    for method, expected in recorded.items():
        assert_allclose(found[method], expected, rtol=1e-9, atol=1e-9, err_msg=method)


@models
def test_state_changes_only_with_the_format_version(name):
    stored = pickle.loads((STORED / f"format-{FORMAT_VERSION}" / f"{name}.pickle").read_bytes())
    assert vars(fitted(name)[0]).keys() == vars(stored).keys()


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
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))  # which NumPy 1 can read too
        (folder / f"{name}.json").write_text(json.dumps({"X": queries.tolist()} | outputs(model, queries)) + "\n")
