"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]

# Checked data are a uint8, float32 or float64 array, or a CSR matrix. For a callable kernel they may be any sequence.
type Data = Any
