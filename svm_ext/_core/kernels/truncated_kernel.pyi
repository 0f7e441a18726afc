from ..._utils.types import Floats, Integers
from .kernel import Kernel

MOST_FEATURES: int

class TruncatedKernel(Kernel):
    def __init__(
        self, source: Kernel, points: Floats, cell: Integers, low: Floats, high: Floats, share: float
    ) -> None: ...

def reach(kernel: Kernel) -> float: ...
