from collections.abc import Callable

from ..._utils.types import Floats, Integers
from ..runtime.thread_pool import ThreadPool
from .kernel import Kernel

class MatrixKernel(Kernel):
    def __init__(
        self,
        values: Floats,
        row_offsets: Integers,
        column_offsets: Integers,
        magnitude: Floats | None = None,
        is_symmetric: bool = False,
    ) -> None: ...

class FunctionKernel(Kernel):
    def __init__(
        self,
        function: Callable[[Integers, Integers], Floats],
        n_rows: int,
        n_columns: int,
        magnitude: Floats | None = None,
        is_symmetric: bool = False,
    ) -> None: ...

def asymmetry(matrix: Floats, pool: ThreadPool) -> float: ...
