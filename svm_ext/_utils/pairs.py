"""The one-vs-one layout. The functions of k classes come by pair: (0, 1), (0, 2), ... (k - 2, k - 1).

Each is positive for the first class of its pair. A support vector has a coefficient for each other
class, in order. A model without classes counts as one class with one function.
"""

from typing import Any

import numpy as np

from .types import Integers


def count_functions(n_classes: int) -> int:
    return max(1, n_classes * (n_classes - 1) // 2)


def class_pairs(n_classes: int) -> Integers:
    """Return the two classes of each function."""
    return np.column_stack(np.triu_indices(n_classes, 1)) if n_classes > 1 else np.zeros((1, 2), np.intp)


def public_sign(n_classes: int) -> int:
    """In scikit-learn's layout, the one function of two classes is positive for the second instead."""
    return -1 if n_classes == 2 else 1


def pair_number(own: Any, other: Any, n_classes: int) -> Any:
    """Return the function of two classes, given in either order."""
    first, second = np.minimum(own, other), np.maximum(own, other)
    return first * (2 * n_classes - first - 3) // 2 + second - 1 if n_classes > 1 else 0 * first


def column_for(own: Any, other: Any) -> Any:
    """Return which of its coefficients a support vector of class `own` has in its function with `other`."""
    return other - (other > own)


def other_classes(own: Any, n_classes: int) -> Integers:
    """Return the inverse: for each class in `own`, the other class of each of its coefficients."""
    column = np.arange(max(1, n_classes - 1))
    return column + (column >= np.asarray(own)[..., None]) if n_classes > 1 else np.asarray(own)[..., None] * column
