from typing import Any

from ..._utils.types import Floats
from ..runtime.thread_pool import ThreadPool
from .formula_kernel import _Spec
from .points import Points

def float64_magnitudes(spec: _Spec, points: Points) -> Floats: ...
def float32_bounds(spec: _Spec, points: Points, balance: float = 0) -> tuple[Floats, float]: ...

class Float32Errors:
    # These three are memoryviews, which the core takes wherever it takes an array.
    bound: Any
    magnitude: Any
    bucket: Any
    independent_share: float
    def __init__(self, spec: _Spec, points: Points, pool: ThreadPool) -> None: ...
