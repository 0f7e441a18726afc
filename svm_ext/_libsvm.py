"""Move models to and from LIBSVM's file format."""

import os
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from ._arrays import as_sparse, dense, ranges
from ._base import BaseSVM
from ._classifiers import SVC, NuSVC
from ._kernels import KernelSpec
from ._libsvm_file import CLASSIFIERS, KERNEL_PARAMETERS, LARGEST_INT, SVM_TYPES, ModelFile
from ._one_class import OneClassSVM
from ._pairs import class_pairs, functions_of, public_sign
from ._predictor import predictor_of
from ._regressors import SVR, NuSVR
from ._storage import SPARSE_BELOW
from ._types import Floats, Integers

ESTIMATORS: dict[str, type[BaseSVM]] = dict(zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


@dataclass
class _Functions:
    """One-vs-one functions, each positive for the first class of its pair, as LIBSVM has them."""

    sizes: Integers
    coefficients: Floats
    intercept: Floats
    slope: Floats  # of the sigmoids; empty without them
    offset: Floats

    def reordered(self, order: Integers) -> tuple["_Functions", Integers]:
        """With old class `order[c]` as class c. Also the old place of each support vector."""
        k, sizes = len(order), self.sizes[order]
        vectors = ranges((self.sizes.cumsum() - self.sizes)[order], sizes)
        first, second = order[class_pairs(k)].T
        pair, sign = functions_of(k)[first, second - (second > first)], np.sign(second - first)
        own = np.arange(k).repeat(sizes)
        rival = np.arange(k - 1)[:, None] + (np.arange(k - 1)[:, None] >= own)
        old_row = order[rival] - (order[rival] > order[own])
        coefficients = self.coefficients[old_row, vectors] * sign[functions_of(k)[own].T]
        sigmoids = (self.slope[pair], self.offset[pair] * sign) if len(self.slope) else (self.slope, self.offset)
        return _Functions(sizes, coefficients, self.intercept[pair] * sign, *sigmoids), vectors


def save_libsvm(model: BaseSVM, path: str | os.PathLike) -> None:
    """Write a fitted model as a LIBSVM model file. An existing file is replaced only by a complete one.

    LIBSVM then computes the same decision values. For that, two classes are listed in reverse.

    Parameters
    ----------
    model : fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM
    path : str or path-like

    Raises
    ------
    ValueError
        If the format cannot hold the model: its kernel is a callable, or its labels are not 32-bit integers.
    """
    svm_type = next((name for name, kind in ESTIMATORS.items() if isinstance(model, kind)), None)
    if svm_type is None:
        raise TypeError(f"A LIBSVM file holds one of svm_ext's five estimators and no preprocessing, got {model!r}.")
    model._check_fitted()
    spec = KernelSpec(*model._kernel)
    name = "callable" if callable(spec.kind) else spec.kind
    kernel_type = "polynomial" if name == "poly" else name
    if kernel_type not in KERNEL_PARAMETERS:
        raise ValueError(f"A LIBSVM file cannot hold a {name} kernel. Use kernel='precomputed', or pickle the model.")
    if model.n_features_in_ > LARGEST_INT:
        raise ValueError(f"A LIBSVM file cannot hold more than {LARGEST_INT} features.")
    with model._team() as team:
        predictor_of(model, team)  # checks that the arrays fit together

    header: dict[str, list] = {"svm_type": [svm_type], "kernel_type": [kernel_type]}
    header |= {name: [getattr(spec, name)] for name in KERNEL_PARAMETERS[kernel_type]}
    header |= {"nr_class": [max(2, len(model.n_support_))], "total_sv": [len(model.support_)]}
    coefficients, order = dense(model.dual_coef_), np.arange(len(model.support_))
    header["rho"] = (0.0 - model.intercept_).tolist()
    if isinstance(model, SVC | NuSVC):
        labels, sizes, offset = _integer_labels(model.classes_), model.n_support_, model.probB_
        if len(labels) == 2:  # our function is positive for the second class, and LIBSVM's for the first
            order, labels, sizes, offset = np.roll(order, sizes[1]), labels[::-1], sizes[::-1], -offset
        header["label"] = labels
        if len(offset):
            header |= {"probA": model.probA_.tolist(), "probB": offset.tolist()}
        header["nr_sv"] = sizes.tolist()
    ModelFile(header, coefficients[:, order], _file_vectors(model, spec, order)).write(path)


def _integer_labels(classes: np.ndarray) -> list[int]:
    if classes.dtype.kind not in "iuf" or not -LARGEST_INT - 1 <= int(classes[0]) <= int(classes[-1]) <= LARGEST_INT:
        raise ValueError(f"A LIBSVM file holds only 32-bit integer labels, not {classes}. Encode the labels first.")
    return classes.astype(int).tolist()


def _file_vectors(model: BaseSVM, spec: KernelSpec, order: Integers) -> Any:
    if not spec.has_points:
        return sp.csr_array(model.support_[order, None] + 1.0)
    vectors, width = sp.csr_array(model.support_vectors_)[order], model.n_features_in_
    data, indices, bounds = vectors.data, vectors.indices.astype(np.int64) + 1, vectors.indptr.copy()
    if len(order) and indices.max(initial=0) < width:  # an explicit zero records the number of features
        data, indices = np.r_[data, 0.0], np.r_[indices, width]
        bounds[-1] += 1
    return sp.csr_array((data, indices, bounds), shape=(len(order), width + 1))


def load_libsvm(path: str | os.PathLike, n_features: int | None = None) -> Any:
    """Read a LIBSVM model file as a fitted estimator.

    The file does not hold C, nu, epsilon or the training rows. So those parameters keep their
    defaults, `support_` counts from zero (unless the kernel is precomputed), and `kkt_gap_` is NaN.

    Parameters
    ----------
    path : str or path-like
    n_features : int, default=None
        The number of features or, with a precomputed kernel, of training rows. By default the
        largest index in the file, which is too small if no support vector uses the last one.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM

    Raises
    ------
    ValueError
        If the file is damaged. The message gives the line.
    """
    file = ModelFile.read(path)
    header, vectors, count = file.header, file.vectors, file.vectors.shape[0]
    (svm_type,), (kernel_type,) = header["svm_type"], header["kernel_type"]
    parameters = {name: header[name][0] for name in KERNEL_PARAMETERS[kernel_type]}
    model: Any = ESTIMATORS[svm_type](kernel="poly" if kernel_type == "polynomial" else kernel_type, **parameters)
    spec = KernelSpec(model.kernel, parameters.get("gamma", 0.0), model.coef0, model.degree)
    used = vectors.shape[1] - 1 if spec.has_points else int(vectors.data.max(initial=0))
    n_features = used if n_features is None else n_features
    if not isinstance(n_features, Integral) or n_features < max(1, used):
        raise ValueError(f"n_features must be an integer of at least {max(1, used)} for this file, got {n_features!r}.")

    sigmoids = (np.array(header.get(name, []), float) for name in ("probA", "probB"))
    sizes = np.array(header["nr_sv"] if svm_type in CLASSIFIERS else [count])
    functions, sign = _Functions(sizes, file.coefficients, -np.array(header["rho"]), *sigmoids), 1
    model.n_iter_ = 0
    if svm_type in CLASSIFIERS:
        functions, order = functions.reordered(np.argsort(header["label"]))
        vectors, sign = vectors[order], public_sign(len(sizes))
        model.classes_, model.class_weight_ = np.sort(header["label"]), np.ones(len(sizes))
        model.probability, model.probA_, model.probB_ = "probA" in header, functions.slope, functions.offset
        model.n_iter_ = np.zeros(len(functions.intercept), np.int64)

    model.dual_coef_, model.intercept_ = np.ascontiguousarray(sign * functions.coefficients), sign * functions.intercept
    if spec.has_points:
        vectors = sp.csr_array((vectors.data, vectors.indices - 1, vectors.indptr), shape=(count, int(n_features)))
        model.support_, model.shape_fit_ = np.arange(count, dtype=np.int32), (count, int(n_features))
        if vectors.nnz < SPARSE_BELOW * count * n_features:
            model.support_vectors_, model.dual_coef_ = as_sparse(vectors), as_sparse(model.dual_coef_)
        else:
            model.support_vectors_ = vectors.toarray()
    else:
        model.support_, model.support_vectors_ = (vectors.data - 1).astype(np.int32), np.empty((0, 0))
        model.shape_fit_ = (int(n_features), int(n_features))
    model.n_support_, model.n_features_in_ = functions.sizes.astype(np.int32), int(n_features)
    model.kkt_gap_, model.fit_status_ = np.full(len(model.intercept_), np.nan), 0
    model._kernel, model._fitted_price, model._support_samples = tuple(spec), model._price(), None
    return model
