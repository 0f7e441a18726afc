import numpy as np

from ..._kernels.training import Kernels
from ..._training.problems import Problems
from ..._training.trainer import SolverOptions
from ..._utils.types import Floats
from ..runtime.progress import Progress
from ..runtime.thread_pool import ThreadPool

OUTCOME: np.dtype
TINY_PROBLEM_SIZE: int

def solve(
    kernels: Kernels,
    path: list[Problems],
    beta: Floats,
    options: SolverOptions,
    memory: float,
    progress: Progress,
    pool: ThreadPool,
) -> np.ndarray: ...
