"""One-vs-one bookkeeping. A model without classes counts as one class with one function."""

from functools import lru_cache

import numpy as np

from ._types import Integers

PAIR_TILE = 16  # classes


@lru_cache(maxsize=16)
def class_pairs(n_classes: int) -> Integers:
    """The classes of each decision function, which is positive for the first of them."""
    return np.column_stack(np.triu_indices(n_classes, 1)) if n_classes > 1 else np.zeros((1, 1), np.intp)


def public_sign(n_classes: int) -> int:
    """In scikit-learn's layout the one function of two classes is positive for the second instead."""
    return -1 if n_classes == 2 else 1


@lru_cache(maxsize=16)
def pair_tiles(n_classes: int) -> list[Integers]:
    """The functions, in tiles of the table of pairs. The rows of one tile's classes can stay in the cache."""
    tile = class_pairs(n_classes) // PAIR_TILE
    tile = tile[:, 0] * n_classes + tile[:, -1]
    order = tile.argsort(kind="stable")
    return np.split(order, np.diff(tile[order]).nonzero()[0] + 1)


@lru_cache(maxsize=16)
def _class_sums(n_classes: int) -> Integers:
    return class_pairs(n_classes).sum(axis=1)


def coefficient_row(n_classes: int, function: Integers | int, own: Integers) -> Integers:
    """The row of `dual_coef_` that holds class `own`'s part in a function: its rival's place among the others."""
    rival = _class_sums(n_classes).take(function) - own
    return rival - (rival > own)


@lru_cache(maxsize=16)
def functions_of(n_classes: int) -> Integers:
    """The inverse: for each class and each row of `dual_coef_`, the function to which it belongs."""
    pairs = class_pairs(n_classes)
    table = np.zeros((n_classes, max(1, n_classes - 1)), np.int32)
    functions = np.arange(len(pairs))[:, None]
    table[pairs, coefficient_row(n_classes, functions, pairs)] = functions
    return table
