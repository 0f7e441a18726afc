"""Training data, once they have been checked."""

from dataclasses import dataclass

import numpy as np

from ._types import Data, Floats, Integers


@dataclass(slots=True)
class Dataset:
    """Without classes every row has label 0."""

    X: Data
    sample_weight: Floats
    label: Integers
    classes: np.ndarray | None = None
    target: Floats | None = None

    @property
    def n_classes(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def rows_by_class(self, weight: Floats) -> Integers:
        """The rows that have weight. With many classes each is kept together, so a pair is two ranges."""
        rows = weight.nonzero()[0]
        return rows if self.n_classes <= 2 else rows[self.label[rows].argsort(kind="stable")]

    def with_classes_of(self, rows: Integers) -> "Dataset":
        """Without the classes that these rows lack. The rows of those stay, with weight zero."""
        present = np.bincount(self.label[rows], minlength=self.n_classes) > 0
        if self.classes is None or present.all():
            return self
        label = np.maximum(present.cumsum() - 1, 0)[self.label]
        return Dataset(self.X, self.sample_weight * present[self.label], label, self.classes[present])
