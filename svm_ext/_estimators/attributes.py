"""The public attributes of a fitted estimator, which are the fields of its model."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.model import Model

FIELDS = {
    "support_": "support",
    "support_vectors_": "support_vectors",
    "n_support_": "n_support",
    "dual_coef_": "dual_coef",
    "intercept_": "intercept",
    "shape_fit_": "shape_fit",
    "kkt_gap_": "kkt_gap",
    "n_iter_": "n_iter",
    "fit_status_": "fit_status",
    "classes_": "classes",
    "class_weight_": "class_weight",
    "probA_": "prob_a",
    "probB_": "prob_b",
}


def attributes_of(model: Model) -> dict[str, Any]:
    """A sparse matrix gets a wrapper of its own, because its arrays could otherwise be replaced behind the model."""
    attributes = {name: value for name, field in FIELDS.items() if (value := getattr(model, field)) is not None}
    for name in "support_vectors_", "dual_coef_":
        if not isinstance(attributes[name], np.ndarray):
            attributes[name] = copy(attributes[name])
    return attributes


def with_attribute(model: Model, name: str, value: Any) -> Model:
    """Return a model that has a copy of this value, so that the user's own array stays the user's."""
    if sp.issparse(value):
        value = value.tocsr(copy=True)
    elif isinstance(getattr(model, FIELDS[name]), np.ndarray) or isinstance(value, np.ndarray | list):
        value = np.array(value)
    return replace(model, **{FIELDS[name]: value})
