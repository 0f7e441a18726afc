from .._types import Integers
from .cache import RowCache
from .kernel import Kernel
from .team import Team

def pays_to_cache(kernel: Kernel, uses: float) -> bool: ...
def with_cache(source: Kernel, budget: float) -> Kernel: ...

class CachedKernel(Kernel):
    cache: RowCache
    def preload(self, team: Team, rows: Integers) -> None: ...
