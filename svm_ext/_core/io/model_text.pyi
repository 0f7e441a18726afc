from array import array
from collections.abc import Iterable

from ..._utils.types import Integers

def parse_vectors(lines: Iterable[str], width: int, precomputed: bool) -> tuple[array, array, array, array]: ...
def join_vectors(coefficients: bytes, width: int, values: bytes, indices: Integers, bounds: Integers) -> memoryview: ...
