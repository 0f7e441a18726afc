from collections.abc import Callable
from typing import Any

import numpy as np

from ..._utils.types import Integers
from ..runtime.thread_pool import ThreadPool

class Points:
    count: int
    n_features: int
    n_common: int
    mean_length: float
    mean_rare: float
    values: np.ndarray
    features: Integers | None
    start: Integers
    stop: Integers
    norms: Any  # This is an array once `measure` has been called, and None before.
    def __init__(
        self,
        values: np.ndarray,
        features: Integers | None,
        start: Integers,
        stop: Integers,
        n_features: int,
        n_common: int = 0,
        widened: bool = False,
        spacing: float = 0,
    ) -> None: ...

    # The kind must be a built-in kernel's name. The type is that of `KernelSpec.kind`.
    def measure(self, kind: str | Callable, pool: ThreadPool) -> None: ...
