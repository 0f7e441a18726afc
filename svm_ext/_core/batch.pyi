import numpy as np

from .._problems import Problems
from .._types import Floats
from .kernel import Kernel
from .team import Team

OUTCOME: np.dtype

def solve(
    kernel: Kernel,
    path: list[Problems],
    beta: Floats,
    team: Team,
    max_updates: int,
    patience: Floats,
    least_updates: int,
    shrinking: bool,
    precise: bool,
) -> tuple[Floats, np.ndarray]: ...
