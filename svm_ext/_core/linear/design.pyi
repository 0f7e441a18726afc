import numpy as np

from ..._utils.types import Floats, Integers
from ..runtime.thread_pool import ThreadPool

class DesignMatrix:
    def __init__(
        self,
        values: np.ndarray,
        features: Integers | None,
        start: Integers,
        stop: Integers,
        n_features: int,
        constant: float,
    ) -> None: ...
    def squared_norms(self, pool: ThreadPool) -> Floats: ...
    def evaluate(self, weights: Floats, intercepts: Floats, pool: ThreadPool) -> Floats: ...
