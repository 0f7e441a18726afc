import numpy as np
from numpy.typing import ArrayLike

from ..._utils.types import Floats, Integers
from ..runtime.thread_pool import ThreadPool

class Kernel:
    n_rows: int
    n_columns: int
    value_cost: float
    magnitude: ArrayLike  # This is a memoryview.
    def values(self, pool: ThreadPool, rows: Integers, columns: Integers) -> np.ndarray: ...
    def times(self, pool: ThreadPool, rows: Integers, coefficients: Floats, columns: Integers) -> Floats: ...
