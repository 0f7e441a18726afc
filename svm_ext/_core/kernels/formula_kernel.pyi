from collections.abc import Callable

from ..._utils.types import Floats
from .kernel import Kernel
from .points import Points

type _Spec = tuple[str | Callable, float, float, int]  # These are the kind, gamma, coef0 and degree.

class FormulaKernel(Kernel):
    rows: Points
    columns: Points
    def __init__(self, spec: _Spec, rows: Points, columns: Points, magnitude: Floats | None = None) -> None: ...

class LinearKernel(FormulaKernel):
    def __init__(self, points: Points, magnitude: Floats | None = None) -> None: ...
