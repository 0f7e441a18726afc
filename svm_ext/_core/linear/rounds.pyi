from ..._linear.problems import LinearSettings, Problems
from ..._utils.types import Floats, Integers
from ..runtime.progress import Progress
from ..runtime.thread_pool import ThreadPool
from .design import DesignMatrix

def solve(
    design: DesignMatrix,
    norms: Floats,
    problems: Problems,
    weights: Floats,
    is_warm: bool,
    beta: Floats | None,
    settings: LinearSettings,
    memory: float,
    progress: Progress,
    pool: ThreadPool,
) -> tuple[Floats, Integers]: ...
