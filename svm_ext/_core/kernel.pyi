from numpy.typing import ArrayLike

from .._types import Floats, Integers
from .team import Team

class Kernel:
    n_rows: int
    n_columns: int
    cost: float
    few_zeros: bool
    unused_memory: float
    magnitude: ArrayLike
    coarse: Kernel | None
    def values(self, team: Team, rows: Integers, columns: Integers) -> Floats: ...
    def times(self, team: Team, rows: Integers, coefficients: Floats, columns: Integers) -> Floats: ...
