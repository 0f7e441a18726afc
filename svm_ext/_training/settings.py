"""Everything that an estimator's parameters say about training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._kernels.spec import KernelSpec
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
    class_weight: Any = None
    probability: bool = False
    random_state: Any = None

    @property
    def has_gamma(self) -> bool:
        return not callable(self.kernel) and self.kernel not in ("linear", "precomputed")

    def kernel_spec(self, X: Data, weight: Floats) -> KernelSpec:
        """Return the kernel, with the gamma that these data give it."""
        if not self.has_gamma:
            return KernelSpec(self.kernel)
        if self.gamma == "scale":
            gamma = scale_gamma(X, weight)
        else:
            gamma = 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)
        return KernelSpec(self.kernel, gamma, float(self.coef0), int(self.degree))
