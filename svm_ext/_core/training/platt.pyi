from ..._utils.types import Floats, Integers
from ..runtime.thread_pool import ThreadPool

def fit_sigmoids(offsets: Integers, value: Floats, positive: Integers, weight: Floats, pool: ThreadPool) -> Floats: ...
