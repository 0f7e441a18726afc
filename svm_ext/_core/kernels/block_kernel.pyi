from ..._utils.types import Integers
from ..runtime.thread_pool import ThreadPool
from .kernel import Kernel

class BlockKernel(Kernel):
    def __init__(self, source: Kernel, sizes: Integers, is_whole: bool, pool: ThreadPool) -> None: ...
    @property
    def nbytes(self) -> int: ...

def block_bytes(kernel: Kernel, sizes: Integers, is_whole: bool) -> Integers: ...
