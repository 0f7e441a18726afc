"""Move models to and from LIBSVM's file format."""

import os
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._estimators.classifiers import SVC, NuSVC
from .._estimators.kernel_base import BaseKernelSVM
from .._estimators.one_class import OneClassSVM
from .._estimators.parameters import check_parameters
from .._estimators.regressors import SVR, NuSVR, QuantileSVR
from .._kernels.layout import SPARSE_BELOW
from .._kernels.spec import KernelSpec
from .._model.model import Model
from .._model.predictor import checked_vectors
from .._model.primal import centred_vectors
from .._utils.arrays import as_sparse, ranges
from .._utils.pairs import class_pairs, column_for, other_classes, pair_number, public_sign
from .._utils.types import Data, Floats, Integers
from .libsvm_file import CLASSIFIERS, KERNEL_PARAMETERS, LARGEST_INT, SVM_TYPES, ModelFile

ESTIMATORS: dict[str, type[BaseKernelSVM]] = dict(zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


class _Functions(NamedTuple):
    """One-vs-one functions, each positive for the first class of its pair, as LIBSVM has them."""

    sizes: Integers
    vectors: Data
    coefficients: Floats
    intercept: Floats
    slope: Floats  # Without probabilities, the sigmoids' slopes and offsets are empty.
    offset: Floats

    def reordered(self, order: Integers) -> _Functions:
        """Return the same functions with old class `order[c]` as class c."""
        k, sizes = len(order), self.sizes[order]
        if (order == np.arange(k)).all():
            return self
        old_vectors = ranges((self.sizes.cumsum() - self.sizes)[order], sizes)
        first, second = order[class_pairs(k)].T
        old_pairs, sign = pair_number(first, second, k), np.sign(second - first)
        own, others = np.arange(k)[:, None], other_classes(np.arange(k), k)
        old_columns = column_for(order[own], order[others]).repeat(sizes, axis=0)
        signs = sign[pair_number(own, others, k)].repeat(sizes, axis=0)
        coefficients = self.coefficients[old_vectors[:, None], old_columns] * signs
        sigmoids = (self.slope[old_pairs], self.offset[old_pairs] * sign) if len(self.slope) else self[-2:]
        return _Functions(sizes, self.vectors[old_vectors], coefficients, self.intercept[old_pairs] * sign, *sigmoids)


def save_libsvm(model: BaseKernelSVM, path: str | os.PathLike) -> None:
    """Write a fitted model as a LIBSVM model file. An existing file is replaced only by a complete one.

    LIBSVM then computes the same decision values. For that, two classes are listed in reverse.
    A pipe or a device is written to directly.

    Parameters
    ----------
    model : fitted SVC, NuSVC, SVR, NuSVR, QuantileSVR or OneClassSVM
    path : str or path-like

    Raises
    ------
    ValueError
        If the format cannot hold the model: its kernel is a callable or one that LIBSVM lacks, or its labels
        are not 32-bit integers.
    """
    svm_type = next((name for name, kind in ESTIMATORS.items() if isinstance(model, kind)), None)
    if isinstance(model, QuantileSVR):  # Its function has the same form.
        svm_type = "epsilon_svr"
    if svm_type is None:
        raise TypeError(f"A LIBSVM file holds one of svm_ext's kernel estimators and no preprocessing, got {model!r}.")
    _to_file(model._fitted_model(), svm_type).write(path)


def _to_file(model: Model, svm_type: str) -> ModelFile:
    name = "callable" if callable(model.kernel.kind) else model.kernel.kind
    kernel_type = "polynomial" if name == "poly" else name
    if kernel_type not in KERNEL_PARAMETERS:
        raise ValueError(f"A LIBSVM file cannot hold a {name} kernel. Use kernel='precomputed', or pickle the model.")
    if model.shape_fit[1] > LARGEST_INT:
        raise ValueError(f"A LIBSVM file cannot hold more than {LARGEST_INT} features.")
    vectors, sign = checked_vectors(model), public_sign(model.n_classes)
    if name == "linear":  # LIBSVM sums over the support vectors, where an offset would cancel.
        vectors = centred_vectors(model.coefficients(), model.n_support, vectors)
    sigmoids = (np.empty(0), np.empty(0)) if model.classes is None else (model.prob_a, model.prob_b)
    functions = _Functions(model.n_support, vectors, sign * model.coefficients(), sign * model.intercept, *sigmoids)
    # Our function of two classes is positive for the second, and LIBSVM's for the first.
    order = np.arange(model.n_classes)[::sign] if model.class_order is None else model.class_order
    functions = functions.reordered(order)

    header: dict[str, list] = {"svm_type": [svm_type], "kernel_type": [kernel_type]}
    header |= {name: [getattr(model.kernel, name)] for name in KERNEL_PARAMETERS[kernel_type]}
    n_classes = 2 if model.classes is None else model.n_classes
    n_pairs = n_classes * (n_classes - 1) // 2
    header |= {"nr_class": [n_classes], "total_sv": [len(model.support)]}
    header["rho"] = (0.0 - functions.intercept[:n_pairs]).tolist()
    if model.classes is not None:
        header["label"] = _integer_labels(model.classes[order])
        if len(functions.slope):
            header |= {"probA": functions.slope[:n_pairs].tolist(), "probB": functions.offset[:n_pairs].tolist()}
        header["nr_sv"] = functions.sizes.tolist()
    if not model.kernel.is_built_in:
        return ModelFile(header, functions.coefficients, sp.csr_array(functions.vectors[:, None] + 1.0))
    return ModelFile(header, functions.coefficients, _indexed_from(model.first_index, functions.vectors))


def _integer_labels(classes: np.ndarray) -> list[int]:
    if (
        classes.dtype.kind not in "iuf"
        or not -LARGEST_INT - 1 <= int(classes.min()) <= int(classes.max()) <= LARGEST_INT
    ):
        raise ValueError(f"A LIBSVM file holds only 32-bit integer labels, not {classes}. Encode the labels first.")
    return classes.astype(int).tolist()


def _indexed_from(first_index: int, vectors: Data) -> Data:
    """Return the vectors under the file's indices. Explicit zeros record the first index and the last."""
    vectors = sp.csr_array(vectors)
    (count, width), last_index = vectors.shape, vectors.shape[1] - 1 + first_index
    data, indices, bounds = vectors.data, vectors.indices.astype(np.int64) + first_index, vectors.indptr.copy()
    if count and indices.max(initial=-1) < last_index:
        data, indices = np.r_[data, 0.0], np.r_[indices, last_index]
        bounds[-1] += 1
    if count and first_index == 0 and indices.min() > 0:
        data, indices = np.r_[0.0, data], np.r_[0, indices]
        bounds[1:] += 1
    return sp.csr_array((data, indices, bounds), shape=(count, width + first_index))


def load_libsvm(path: str | os.PathLike, n_features: int | None = None, *, zero_based: bool | str = "auto") -> Any:
    """Read a LIBSVM model file as a fitted estimator.

    The file does not hold C, nu, epsilon or the training rows. So those parameters keep their
    defaults, `support_` counts from zero (unless the kernel is precomputed), and `kkt_gap_` is NaN.

    Parameters
    ----------
    path : str or path-like
    n_features : int, default=None
        The number of features or, with a precomputed kernel, of training rows. By default the
        file's largest index gives it, which is too small if no support vector uses the last one.
    zero_based : bool or "auto", default="auto"
        Whether the file counts features from 0, as its training data did. "auto" means that it does
        if index 0 occurs in it.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM

    Raises
    ------
    ValueError
        If the file is damaged. The message gives the line.
    """
    check_parameters("load_libsvm", {"zero_based": zero_based})
    file = ModelFile.read(path)
    (svm_type,), (kernel_type,) = file.header["svm_type"], file.header["kernel_type"]
    parameters = {name: file.header[name][0] for name in KERNEL_PARAMETERS[kernel_type]}
    svm: Any = ESTIMATORS[svm_type](kernel="poly" if kernel_type == "polynomial" else kernel_type, **parameters)
    spec = KernelSpec(svm.kernel, parameters.get("gamma", 0.0), svm.coef0, svm.degree)

    has_index_0 = spec.is_built_in and not file.vectors.indices.all()
    if has_index_0 and not zero_based:
        raise ValueError(f"{os.fspath(path)} has a feature 0, although zero_based is False.")
    first_index = 0 if has_index_0 or (zero_based and zero_based != "auto") else 1
    used = file.vectors.shape[1] - first_index if spec.is_built_in else int(file.vectors.data.max(initial=0))
    if n_features is not None and not (isinstance(n_features, Integral) and n_features >= max(1, used)):
        raise ValueError(f"n_features must be an integer of at least {max(1, used)} for this file, got {n_features!r}.")

    width = max(1, used) if n_features is None else int(n_features)
    svm._set_model(_from_file(file, spec, width, first_index))
    if n_features is not None or len(svm.support_):  # A model without support vectors takes rows of any width.
        svm.n_features_in_ = width
    if svm_type in CLASSIFIERS:
        svm.probability = "probA" in file.header
    return svm


def _from_file(file: ModelFile, spec: KernelSpec, n_features: int, first_index: int) -> Model:
    header, count = file.header, file.vectors.shape[0]
    is_classifier = header["svm_type"][0] in CLASSIFIERS
    labels = np.array(header["label"] if is_classifier else [0])
    sizes = np.array(header["nr_sv"] if is_classifier else [count])
    by_pair = "rho", "probA", "probB"
    # A file of one class has no function at all. It gets a constant one.
    intercept, slope, offset = (np.array(header[name] or [0.0]) if name in header else np.empty(0) for name in by_pair)
    coefficients = file.coefficients if file.coefficients.shape[1] else np.zeros((count, 1))
    functions = _Functions(sizes, file.vectors, coefficients, -intercept, slope, offset).reordered(labels.argsort())

    sign = public_sign(len(labels))
    vectors, dual_coef = functions.vectors, (sign * functions.coefficients).T
    if spec.is_built_in:
        vectors = sp.csr_array((vectors.data, vectors.indices - first_index, vectors.indptr), (count, n_features))
        support, n_rows = np.arange(count), count
        if vectors.nnz < SPARSE_BELOW * count * n_features:
            vectors, dual_coef = as_sparse(vectors), as_sparse(dual_coef)
        else:
            vectors = vectors.toarray()
    else:
        support, vectors, n_rows = vectors.data - 1, np.empty((0, 0)), n_features

    of_classifier: dict[str, Any] = {
        "classes": np.sort(labels),
        "class_order": labels.argsort().argsort(),
        "class_weight": np.ones(len(labels)),
        "prob_a": functions.slope,
        "prob_b": functions.offset,
    }
    return Model(
        kernel=spec,
        support=support.astype(np.int32),
        support_vectors=vectors,
        n_support=functions.sizes.astype(np.int32),
        dual_coef=dual_coef,
        intercept=sign * functions.intercept,
        shape_fit=(n_rows, n_features),
        kkt_gap=np.full(len(intercept), np.nan),
        n_iter=np.zeros(len(intercept), np.int64) if is_classifier else 0,
        fit_status=0,
        first_index=first_index,
        **of_classifier if is_classifier else {},
    )
