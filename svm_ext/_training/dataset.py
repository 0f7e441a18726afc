"""Training data, once they have been checked."""

from dataclasses import dataclass

import numpy as np

from .._utils.types import Data, Floats, Integers


@dataclass(slots=True)
class Dataset:
    """A classifier's data have `classes`, and the others have a `target`. Without classes every row has label 0."""

    X: Data
    sample_weight: Floats
    label: Integers
    classes: np.ndarray | None = None
    target: Floats | None = None

    @classmethod
    def with_target(cls, X: Data, sample_weight: Floats, target: Floats) -> Dataset:
        return cls(X, sample_weight, np.zeros(len(target), np.intp), target=target)

    @property
    def n_classes(self) -> int:
        return 1 if self.classes is None else len(self.classes)
