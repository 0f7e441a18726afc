import numpy as np

from .._types import Floats, Integers
from .kernel import Kernel
from .team import Team

LONGEST_SUM: int

class Readout:
    n_queries: int
    n_functions: int
    result: np.ndarray

class Expansion:
    n_vectors: int
    n_functions: int
    def __init__(
        self, vectors: Integers, coefficients: Floats, sizes: Integers, functions: Integers, intercept: Floats
    ) -> None: ...
    def evaluate(self, kernel: Kernel, queries: Integers, readout: Readout, team: Team) -> np.ndarray: ...
