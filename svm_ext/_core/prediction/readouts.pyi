import numpy as np

from ..._utils.types import Floats, Integers
from ..runtime.thread_pool import ThreadPool

class Readout:
    n_queries: int
    n_functions: int
    result: np.ndarray
    def read_rows(self, values: Floats, pool: ThreadPool) -> np.ndarray: ...

class Values(Readout):
    def __init__(self, n_queries: int, n_functions: int) -> None: ...

class Votes(Readout):
    def __init__(self, n_queries: int, rank: Integers, confidence: bool) -> None: ...

class SureWinners(Readout):
    def __init__(self, n_classes: int, error: Floats, magnitude: Floats) -> None: ...
