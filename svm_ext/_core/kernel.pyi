from numpy.typing import ArrayLike

from .._types import Floats, Integers
from .cache import RowCache
from .team import Team

class Kernel:
    n_rows: int
    n_columns: int
    cost: float
    cache: RowCache | None
    few_zeros: bool
    unused_memory: float
    magnitude: ArrayLike
    coarse: Kernel | None
    def keep_rows(self, budget: float, uses: float) -> None: ...
    def preload(self, team: Team, rows: Integers) -> None: ...
    def values(self, team: Team, rows: Integers, columns: Integers) -> Floats: ...
    def times(self, team: Team, rows: Integers, coefficients: Floats, columns: Integers) -> Floats: ...
