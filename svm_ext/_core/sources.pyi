from collections.abc import Callable

from .._types import Floats, Integers
from .kernel import Kernel
from .points import Points

KINDS: dict[str, int]
RADIAL: set[str]

class FormulaKernel(Kernel):
    rows: Points
    columns: Points
    def __init__(self, kind: str, gamma: float, coef0: float, degree: int, rows: Points, columns: Points) -> None: ...

class LinearKernel(FormulaKernel):
    def __init__(self, points: Points) -> None: ...

class MatrixKernel(Kernel):
    def __init__(self, values: Floats, row_offsets: Integers, column_offsets: Integers) -> None: ...

class FunctionKernel(Kernel):
    def __init__(self, function: Callable[[Integers, Integers], Floats], n_rows: int, n_columns: int) -> None: ...
