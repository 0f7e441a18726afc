import numpy as np

from ..._utils.types import Floats, Integers
from ..kernels.kernel import Kernel
from ..runtime.thread_pool import ThreadPool
from .readouts import Readout

class Expansion:
    n_vectors: int
    n_functions: int
    def evaluate(self, kernel: Kernel, queries: Integers, readout: Readout, pool: ThreadPool) -> np.ndarray: ...

class TiledExpansion(Expansion):
    def __init__(self, vectors: Integers, coefficients: Floats, sizes: Integers | None, intercept: Floats) -> None: ...

class QueryExpansion(Expansion):
    def __init__(self, vectors: Integers, coefficients: Floats, sizes: Integers, intercept: Floats) -> None: ...
