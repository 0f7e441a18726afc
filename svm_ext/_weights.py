"""Class weights, and the limit that weights put on nu."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight

from ._parameters import check_parameters
from ._types import Floats, Integers
from ._validation import check_labels, check_weights

NU_ROUNDING = 1e-12  # a nu this close to its limit is at it


def class_weights(class_weight: Any, classes: np.ndarray, label: Integers, sample_weight: Floats) -> Floats:
    """The factor for each class. Raises unless two classes are left with weight."""
    mass = np.bincount(label, sample_weight, len(classes))
    if class_weight is None:
        factor = np.ones(len(classes))
    elif class_weight == "balanced":
        factor = np.divide(mass.sum() / np.count_nonzero(mass), mass, out=np.zeros(len(mass)), where=mass > 0)
    else:
        factor = compute_class_weight(class_weight, classes=classes, y=classes)
        if not ((factor >= 0) & (factor < np.inf)).all():
            raise ValueError(f"class_weight must be finite and not negative, got {class_weight}.")
    if (count := np.count_nonzero(mass * factor)) < 2:
        raise ValueError(f"A classifier needs two classes with weight; y and the weights leave {count} class.")
    return factor


def max_feasible_nu(y: ArrayLike, sample_weight: ArrayLike | None = None, class_weight: Any = None) -> float:
    """The largest `nu` with which `NuSVC` can be fitted to these labels.

    Each class of a pair must carry nu / 2 of the pair's weight, so the lightest and the heaviest
    class set the limit.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels.
    sample_weight : array-like of shape (n_samples,), default=None
        As in `NuSVC.fit`.
    class_weight : dict or "balanced", default=None
        As in `NuSVC`.

    Returns
    -------
    float
        A number in (0, 1].

    Examples
    --------
    >>> max_feasible_nu([0] * 5 + [1] * 35)
    0.25
    """
    check_parameters("max_feasible_nu", {"class_weight": class_weight})
    classes, label = check_labels(y, None)
    weight = check_weights(sample_weight, len(label))
    return _nu_limit(label, weight * class_weights(class_weight, classes, label, weight)[label])[0]


def check_nu(nu: float, classes: np.ndarray, label: Integers, weight: Floats) -> None:
    limit, lightest, heaviest = _nu_limit(label, weight)
    if nu > limit * (1 + NU_ROUNDING):
        light, heavy = classes[[lightest, heaviest]].tolist()
        raise ValueError(
            f"nu={nu} is infeasible: class {light!r} has too little weight beside class {heavy!r}. The largest "
            f"feasible nu is {limit:.13g}. Lower nu, or use class_weight='balanced'."
        )


def _nu_limit(label: Integers, weight: Floats) -> tuple[float, int, int]:
    mass = np.bincount(label, weight)
    lightest, heaviest = int(np.where(mass > 0, mass, np.inf).argmin()), int(mass.argmax())
    return float(2 * mass[lightest] / (mass[lightest] + mass[heaviest])), lightest, heaviest
