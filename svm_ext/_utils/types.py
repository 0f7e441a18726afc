"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

# Checked data are a uint8, float32 or float64 array, or a CSR matrix. For a callable kernel they may be any sequence.
Data: TypeAlias = Any
