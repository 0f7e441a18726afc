"""Sample and class weights, and the limit that weights put on nu."""

from typing import Any, NamedTuple

import numpy as np

from .._utils.types import Flags, Floats, Integers
from .dataset import Dataset


class Weights(NamedTuple):
    """The weights of one subset, by row of the data."""

    subset: Flags | None
    sample: Floats
    of_class: Floats | None
    loss: Floats


def weigh(data: Dataset, class_weight: Any, subset: Flags | None) -> Weights:
    sample = data.sample_weight if subset is None else data.sample_weight * subset
    if subset is not None and not sample.any():
        raise ValueError("Every sample weight is zero: at least one must be a non-zero number.")
    if data.classes is None:
        return Weights(subset, sample, None, sample)
    of_class = class_weights(class_weight, data.classes, data.label, sample)
    return Weights(subset, sample, of_class, sample if class_weight is None else sample * of_class[data.label])


def class_weights(class_weight: Any, classes: np.ndarray, label: Integers, sample_weight: Floats) -> Floats:
    """Return the factor for each class. Raise unless two classes are left with weight."""
    total = np.bincount(label, sample_weight, len(classes))
    if class_weight is None:
        factor = np.ones(len(classes))
    elif class_weight == "balanced":
        factor = np.divide(total.sum() / np.count_nonzero(total), total, out=np.zeros(len(total)), where=total > 0)
    else:
        factor = _factors_from(class_weight, classes)
    if (count := np.count_nonzero(total * factor)) < 2:
        raise ValueError(f"A classifier needs two classes with weight; y and the weights leave {count} class.")
    return factor


def _factors_from(class_weight: dict, classes: np.ndarray) -> Floats:
    """As in scikit-learn, a key that is no class is an error only if some class is also without a key."""
    unnamed = [name not in class_weight for name in classes]
    if any(unnamed) and len(classes) - sum(unnamed) < len(class_weight):
        raise ValueError(f"The classes {classes[unnamed].tolist()} are not in class_weight, which has other keys.")
    factor = np.array([class_weight.get(name, 1) for name in classes], float)
    if not ((factor >= 0) & (factor < np.inf)).all():
        raise ValueError(f"class_weight must be finite and not negative, got {class_weight}.")
    return factor


def nu_limit(label: Integers, weight: Floats) -> tuple[float, int, int]:
    """Return the largest feasible nu, and the lightest and the heaviest class, which set it."""
    total = np.bincount(label, weight)
    lightest, heaviest = int(np.where(total > 0, total, np.inf).argmin()), int(total.argmax())
    return float(2 * total[lightest] / (total[lightest] + total[heaviest])), lightest, heaviest


def check_nu(nu: float, data: Dataset, weight: Floats) -> None:
    limit, lightest, heaviest = nu_limit(data.label, weight)
    if nu > limit * (1 + 1e-12):  # The limit that the message shows must itself be accepted.
        assert data.classes is not None
        light, heavy = data.classes[[lightest, heaviest]].tolist()
        raise ValueError(
            f"nu={nu} is infeasible: class {light!r} has too little weight beside class {heavy!r}. The largest "
            f"feasible nu is {limit:.13g}. Lower nu, or use class_weight='balanced'."
        )
