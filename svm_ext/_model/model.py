"""A fitted model. Predictions, public attributes, pickles, files and diagnoses all come from it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._kernels.spec import KernelSpec
from .._utils.arrays import dense, make_read_only
from .._utils.types import Data, Floats, Integers


@dataclass(frozen=True, eq=False)
class Model:
    """The arrays have scikit-learn's layout and signs, and are read-only. `dataclasses.replace` gives a variant."""

    kernel: KernelSpec
    support: Integers
    support_vectors: Data
    n_support: Integers
    dual_coef: Data
    intercept: Floats
    shape_fit: tuple[int, ...]
    kkt_gap: Floats
    n_iter: Any
    fit_status: int

    # These are the C, nu, epsilon or quantile of the problem that was solved. An imported model has none.
    hyperparameters: dict[str, float] = field(default_factory=dict)
    # A callable kernel's support vectors are kept in the user's own kind of container.
    support_samples: Data = None

    # Only a classifier has these.
    classes: Any = None
    class_weight: Any = None
    prob_a: Any = None
    prob_b: Any = None

    # A LIBSVM file lists the classes in its own order, which settles tied votes. It may count features from 0.
    class_order: Integers | None = None
    first_index: int = 1

    # Each process keeps here what it has prepared for predictions. That is never stored, and no variant inherits it.
    prepared: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        make_read_only(self.support, self.support_vectors, self.n_support, self.dual_coef, self.intercept, self.kkt_gap)
        if self.classes is not None:
            make_read_only(self.classes, self.class_weight, self.prob_a, self.prob_b, self.n_iter, self.class_order)

    @property
    def n_classes(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def was_trained_here(self) -> bool:
        """Whether the problem and the training rows are known, which they are not in an imported model."""
        return not np.isnan(self.kkt_gap).any()

    def coefficients(self) -> Floats:
        """Return `dual_coef` with a dense row for each support vector, which is how training lays it out."""
        return dense(self.dual_coef.T)
