"""One estimator as its twin in the other library. Only this file touches scikit-learn's private attributes."""

from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._estimators.kernel_base import BaseKernelSVM
from .._estimators.regressors import SVR, QuantileSVR
from .._kernels.spec import KernelSpec
from .._model.model import Model
from .._model.predictor import checked_vectors
from .._utils.arrays import as_sparse, canonical, count_rows, dense, take
from .._utils.pairs import public_sign
from .._utils.types import Data
from .counterparts import OURS, THEIRS

THEIR_KERNELS = "linear", "poly", "rbf", "sigmoid"
OF_INPUT = "n_features_in_", "feature_names_in_"
OF_LINEAR_MODEL = "coef_", "intercept_", "classes_", "n_iter_"
LARGEST_INDEX = np.iinfo(np.int32).max


def is_fitted(svm: Any) -> bool:
    return "intercept_" in vars(svm)


def their_twin(svm: Any) -> Any:
    """A QuantileSVR becomes an SVR, because its function has the same form."""
    twin = _with_parameters(svm, THEIRS.get(SVR if type(svm) is QuantileSVR else type(svm)))
    if not isinstance(svm, BaseKernelSVM):
        return _with_attributes(svm, twin, OF_INPUT + OF_LINEAR_MODEL)
    if is_fitted(svm):
        vars(twin).update(deepcopy(_their_attributes(svm._fitted_model())))
    if hasattr(svm, "offset_"):
        twin.offset_ = -twin.intercept_
    return _with_attributes(svm, twin, OF_INPUT)


def our_twin(svm: Any) -> Any:
    twin = _with_parameters(svm, OURS.get(type(svm)))
    if is_fitted(svm) and isinstance(twin, BaseKernelSVM):
        twin._set_model(_our_model(svm))
    elif is_fitted(svm):
        _with_attributes(svm, twin, OF_LINEAR_MODEL)
        twin.duality_gap_ = np.full(count_rows(_as_rows(svm.coef_)), np.nan)
        twin.fit_status_ = int(getattr(svm, "n_iter_", -1) >= svm.max_iter)
    return _with_attributes(svm, twin, OF_INPUT)


def typical_rows(svm: Any, count: int) -> Data:
    """Return at most so many rows on which one of our fitted estimators has values that vary."""
    if not isinstance(svm, BaseKernelSVM):
        return _as_rows(svm.coef_)[:count]
    model = svm._fitted_model()
    if model.kernel.kind == "precomputed":
        return np.random.default_rng(0).random((count, model.shape_fit[0]))
    if len(model.support) == 0:
        return np.zeros((1, model.shape_fit[1]))
    return take(checked_vectors(model), np.linspace(0, len(model.support) - 1, count).astype(int))


def _with_parameters(svm: Any, kind: type | None) -> Any:
    if kind is None:
        raise ValueError(f"{type(svm).__name__} has no twin: it is a subclass, which may predict in its own way.")
    twin = kind()
    parameters = {name: deepcopy(getattr(svm, name)) for name in twin.get_params() if name in vars(svm)}
    if parameters.get("probability") in (False, "deprecated"):  # Each library has its own default for no.
        del parameters["probability"]
    return twin.set_params(**parameters)


def _with_attributes(svm: Any, twin: Any, names: tuple[str, ...]) -> Any:
    vars(twin).update({name: deepcopy(getattr(svm, name)) for name in names if name in vars(svm)})
    return twin


def _as_rows(coef: Data) -> Data:
    return coef if sp.issparse(coef) else np.atleast_2d(coef)


def _their_attributes(model: Model) -> dict[str, Any]:
    """Their private copies of the coefficients have LIBSVM's sign."""
    kernel, vectors, sign = model.kernel, checked_vectors(model), public_sign(model.n_classes)
    if kernel.is_built_in and kernel.kind not in THEIR_KERNELS:
        raise ValueError(
            f"A model with the {kernel.kind} kernel has no twin in scikit-learn, which lacks that kernel. "
            "Store it with pickle, or train it on a precomputed matrix."
        )
    if model.classes is not None and model.n_classes < 2:
        raise ValueError("A classifier of one class has no twin in scikit-learn, which needs two.")
    is_sparse = kernel.is_built_in and sp.issparse(vectors)
    dual_coef = _every_entry(dense(model.dual_coef)) if is_sparse else dense(model.dual_coef)
    attributes = {
        "kernel": kernel.kind,
        "_gamma": float(kernel.gamma),
        "_sparse": is_sparse,
        "support_": dense(model.support, np.int32),
        "support_vectors_": _with_narrow_indices(vectors) if is_sparse else dense(model.support_vectors),
        "_n_support": np.resize(model.n_support, max(2, model.n_classes)).astype(np.int32),
        "dual_coef_": dual_coef,
        "_dual_coef_": sign * dual_coef,
        "intercept_": dense(model.intercept),
        "_intercept_": sign * dense(model.intercept),
        "_probA": dense(np.empty(0) if model.prob_a is None else model.prob_a),
        "_probB": dense(np.empty(0) if model.prob_b is None else model.prob_b),
        "shape_fit_": model.shape_fit,
        "fit_status_": model.fit_status,
        "n_iter_": model.n_iter,
        "_num_iter": np.atleast_1d(model.n_iter),
    }
    attributes["_effective_probability"] = len(attributes["_probA"]) > 0
    if kernel.kind in ("poly", "sigmoid"):  # They predict with their parameters, which may have changed since the fit.
        attributes |= {"coef0": kernel.coef0} | ({"degree": kernel.degree} if kernel.kind == "poly" else {})
    if model.classes is not None:
        attributes |= {"classes_": model.classes, "class_weight_": model.class_weight}
    if callable(kernel.kind):  # They keep the training set, for which the support vectors must stand.
        count = len(model.support)
        attributes |= {"_BaseLibSVM__Xfit": vectors, "support_": np.arange(count, dtype=np.int32)}
        attributes |= {"shape_fit_": (count, *model.shape_fit[1:])}
    return attributes


def _every_entry(values: np.ndarray) -> Data:
    """They read a sparse `dual_coef_` as a dense array, so it must store its zeros."""
    height, width = values.shape
    parts = values.ravel(), np.tile(np.arange(width), height), width * np.arange(height + 1)
    return as_sparse(sp.csr_array(parts, shape=values.shape))


def _with_narrow_indices(X: Data) -> Data:
    if max(X.nnz, *X.shape) > LARGEST_INDEX:
        raise ValueError("A model whose sparse vectors need 64-bit indices has no twin in scikit-learn.")
    return as_sparse(sp.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape))


def _our_model(svm: Any) -> Model:
    """Their private copies of the coefficients are the ones with which they predict."""
    is_classifier = hasattr(svm, "classes_")
    if is_classifier and len(svm._n_support) != len(svm.classes_):
        raise ValueError("This model has no twin: a class had no weight, and scikit-learn has lost track of which one.")
    sign = public_sign(len(svm.classes_) if is_classifier else 1)
    vectors, dual_coef = svm.support_vectors_, sign * dense(svm._dual_coef_)
    if svm._sparse:
        vectors, dual_coef = as_sparse(canonical(vectors)), as_sparse(dual_coef)
    fields: dict[str, Any] = {
        "support": svm.support_,
        "support_vectors": vectors,
        "support_samples": take(svm._BaseLibSVM__Xfit, svm.support_) if callable(svm.kernel) else None,
        "n_support": svm._n_support if is_classifier else np.array([len(svm.support_)], np.int32),
        "dual_coef": dual_coef,
        "intercept": sign * svm._intercept_,
        "kkt_gap": np.full(len(svm._intercept_), np.nan),
        "n_iter": svm.n_iter_.astype(np.int64) if is_classifier else svm.n_iter_,
    }
    if is_classifier:
        fields |= {"classes": svm.classes_, "class_weight": svm.class_weight_}
        fields |= {"prob_a": svm._probA, "prob_b": svm._probB}
    kernel = KernelSpec(svm.kernel, float(svm._gamma), float(svm.coef0), int(svm.degree))
    return Model(kernel, shape_fit=svm.shape_fit_, fit_status=svm.fit_status_, **deepcopy(fields))
