"""The libraries under comparison."""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

import svm_ext
from svm_ext._core.simd import loops as simd

MODULES = {
    "svm_ext": "svm_ext",
    "svm_ext-avx2": "svm_ext",
    "sklearn": "sklearn.svm",
    "oneDAL": "sklearnex.svm",
    "oneDAL-f32": "sklearnex.svm",
}
LIBRARIES = list(MODULES)


def prepare(library: str, kind: str, X: Any) -> tuple[ModuleType, Any]:
    """The library's module, and X as it is to be given. NotImplementedError makes asv skip the case."""
    if library.endswith("avx2") and simd.available()[0] == "avx2":
        raise NotImplementedError("svm_ext uses AVX2 here anyway.")
    try:
        module = import_module(MODULES[library])
        getattr(module, kind)
        if library.endswith("avx2"):
            simd.use("avx2")
    except (ImportError, AttributeError, ValueError) as error:
        raise NotImplementedError from error
    return module, X.astype(np.float32) if library.endswith("f32") else X.astype(float) if library == "oneDAL" else X


def kkt_gap(model: Any, kind: str, parameters: dict[str, Any], X: Any, y: np.ndarray) -> float:
    """The largest KKT violation of any library's model, in float64, from its public attributes."""
    twin = getattr(svm_ext, kind)(**parameters).fit(X, y)
    support = np.asarray(model.support_, np.int32)
    label = twin.classes_.searchsorted(y[support]) if hasattr(twin, "classes_") else np.zeros(len(support), int)
    order = label.argsort(kind="stable")
    twin.support_, twin.n_support_ = support[order], np.bincount(label, minlength=len(twin.n_support_))
    twin.support_vectors_, twin.dual_coef_ = X[twin.support_], model.dual_coef_[:, order].astype(float)
    return float(svm_ext.diagnose(twin, X, y).kkt_gap.max())
