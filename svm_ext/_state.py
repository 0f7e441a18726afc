"""The pickled form of an estimator: its parameters and fitted attributes, as plain arrays and values.

To change the form, raise FORMAT_VERSION, convert older states in `restore`, and add fixtures.
"""

from typing import Any

import scipy.sparse as sp

FORMAT_VERSION = 1
SPARSE_TYPES = {"csr_array": sp.csr_array, "csr_matrix": sp.csr_matrix}


def store(attributes: dict[str, Any]) -> dict[str, Any]:
    sparse = {
        name: (
            "csr_matrix" if sp.isspmatrix(value) else "csr_array",
            value.data,
            value.indices,
            value.indptr,
            value.shape,
        )
        for name, value in attributes.items()
        if sp.issparse(value) and value.format == "csr"
    }
    plain = {name: value for name, value in attributes.items() if name not in sparse}
    return {"format_version": FORMAT_VERSION, "attributes": plain, "sparse_attributes": sparse}


def restore(state: dict[str, Any]) -> dict[str, Any]:
    version = state.get("format_version")
    if version != FORMAT_VERSION:
        raise ValueError(
            f"This model is stored in format {version}, and this svm_ext reads formats up to {FORMAT_VERSION}. "
            "Upgrade svm_ext to open it."
        )
    sparse = {
        name: SPARSE_TYPES[kind]((data, indices, indptr), shape=shape)
        for name, (kind, data, indices, indptr, shape) in state["sparse_attributes"].items()
    }
    return state["attributes"] | sparse
