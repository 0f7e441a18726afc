"""The pickled form of an estimator: its parameters and its model, as plain arrays and values.

To change the form, raise FORMAT_VERSION, add a migration, and add fixtures.
"""

from dataclasses import fields
from typing import Any

import scipy.sparse as sp

from .._kernels.spec import KernelSpec
from .._model.model import Model
from .attributes import FIELDS

FORMAT_VERSION = 2
SPARSE_TYPES = {"csr_array": sp.csr_array, "csr_matrix": sp.csr_matrix}


def store(attributes: dict[str, Any], model: Model | None) -> dict[str, Any]:
    """`attributes` are those of the estimator that do not come from its model."""
    state = {"format_version": FORMAT_VERSION, **_encode(attributes), "model": None}
    if model is not None:
        values = {field.name: getattr(model, field.name) for field in fields(model) if field.init}
        state["model"] = _encode(values | {"kernel": tuple(model.kernel)})
    return state


def restore(state: dict[str, Any]) -> tuple[dict[str, Any], Model | None]:
    version = state.get("format_version")
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"This model is stored in format {version}, and this svm_ext reads formats up to {FORMAT_VERSION}. "
            "Upgrade svm_ext to open it."
        )
    attributes = {"time_limit": None} | _decode(state)  # A parameter that came later gets its default.
    values = _model_of_format_1(attributes) if version == 1 else state["model"] and _decode(state["model"])
    if values is None:
        return attributes, None
    values["kernel"] = KernelSpec(*values["kernel"])
    return attributes, Model(**values)


def _model_of_format_1(attributes: dict[str, Any]) -> dict[str, Any] | None:
    """Take the model out of the estimator's attributes, where format 1 had it. Of the problem, it recorded only C."""
    if "_kernel" not in attributes:
        return None
    values = {field: attributes.pop(name) for name, field in FIELDS.items() if name in attributes}
    fitted = attributes | {"C": attributes.pop("_fitted_price")}
    values["hyperparameters"] = {name: float(fitted[name]) for name in ("C", "nu", "epsilon") if name in attributes}
    return values | {"kernel": attributes.pop("_kernel"), "support_samples": attributes.pop("_support_samples")}


def _encode(values: dict[str, Any]) -> dict[str, Any]:
    """Take CSR matrices apart, so that a pickle does not depend on SciPy's private names."""
    sparse = {
        name: ("csr_matrix" if sp.isspmatrix(X) else "csr_array", X.data, X.indices, X.indptr, X.shape)
        for name, X in values.items()
        if sp.issparse(X) and X.format == "csr"
    }
    plain = {name: value for name, value in values.items() if name not in sparse}
    return {"attributes": plain, "sparse_attributes": sparse}


def _decode(encoded: dict[str, Any]) -> dict[str, Any]:
    sparse = {
        name: SPARSE_TYPES[kind]((data, indices, indptr), shape=shape)
        for name, (kind, data, indices, indptr, shape) in encoded["sparse_attributes"].items()
    }
    return encoded["attributes"] | sparse
