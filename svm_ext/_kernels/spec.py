"""Which kernel a model has."""

from collections.abc import Callable
from typing import NamedTuple

from .._core.kernels.formula_kernel import RADIAL

FLOAT32_RANGE = 1e6  # Magnitudes within this factor of 1 leave room in float32 for the solver's squares.


class KernelSpec(NamedTuple):
    kind: str | Callable
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0

    @property
    def is_built_in(self) -> bool:
        return not callable(self.kind) and self.kind != "precomputed"

    @property
    def is_radial(self) -> bool:
        return not callable(self.kind) and self.kind in RADIAL

    @property
    def is_positive_semidefinite(self) -> bool:
        """Whether the kernel is known to be so on all data, which makes every problem convex."""
        return self.kind in ("linear", "rbf") or (self.kind == "poly" and self.coef0 >= 0)
