import numpy as np

from .._types import Floats
from .expansion import Readout

class Values(Readout):
    def __init__(self, n_queries: int, n_functions: int) -> None: ...

class Scores(Readout):
    def __init__(self, n_queries: int, n_classes: int, confidence: bool) -> None: ...

class SureWinners(Readout):
    def __init__(self, n_classes: int, error: Floats, error_per_size: Floats, sizes: np.ndarray) -> None: ...
