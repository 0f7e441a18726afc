from collections.abc import Callable

from ..._utils.types import Floats, Integers
from .kernel import Kernel

class RemoteKernel(Kernel):
    def __init__(
        self, source: Kernel, function: Callable[[Integers, Floats, Integers, float], Floats], least_cost: float
    ) -> None: ...
