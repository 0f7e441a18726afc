from typing import Any

import numpy as np

from .._types import Integers
from .team import Team

class Points:
    count: int
    n_features: int
    n_common: int
    mean_length: float
    mean_rare: float
    longest_norm: float
    values: np.ndarray
    features: Integers | None
    start: Integers
    stop: Integers
    norms: Any  # an array, once measured
    def __init__(
        self,
        values: np.ndarray,
        features: Integers | None,
        start: Integers,
        stop: Integers,
        n_features: int,
        n_common: int = 0,
    ) -> None: ...
    def measure(self, team: Team) -> None: ...
