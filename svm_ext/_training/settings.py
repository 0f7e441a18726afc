"""Everything that an estimator's parameters say about training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.spec import WITH_GAMMA, KernelSpec
from .._utils.types import Data, Floats
from .formulations import Formulation
from .gamma import scale_gamma


@dataclass(slots=True)
class Settings:
    """The fields have the meanings of the estimators' parameters, and have been checked."""

    formulation: Formulation
    kernel: str | Callable
    degree: int
    gamma: str | float
    coef0: float
    tol: float
    max_iter: int
    shrinking: bool
    cache_size: float
    n_jobs: int | None
    time_limit: float | None = None
    class_weight: Any = None
    probability: bool = False
    random_state: Any = None

    @property
    def has_gamma(self) -> bool:
        return self.kernel in WITH_GAMMA

    @property
    def depends_on_rows(self) -> bool:
        """Whether fits on different rows get different kernels."""
        return self.has_gamma and self.gamma == "scale"

    @property
    def may_share_work(self) -> bool:
        """Sharing changes where a fit starts. So the problem must be convex, and must be solved to the end."""
        is_convex = KernelSpec(self.kernel, coef0=self.coef0).is_positive_semidefinite
        # Every ordinary fit would get a fresh copy of a random generator.
        uses_generator = self.probability and isinstance(self.random_state, np.random.RandomState)
        return is_convex and self.max_iter == -1 and self.time_limit is None and not uses_generator

    def kernel_spec(self, X: Data, weight: Floats) -> KernelSpec:
        """Return the kernel, with the gamma that these data give it."""
        if not self.has_gamma:
            return KernelSpec(self.kernel)
        if self.gamma == "scale":
            gamma = scale_gamma(self.kernel, X, weight)
        else:
            gamma = 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)
        return KernelSpec(self.kernel, gamma, float(self.coef0), int(self.degree))
