from ..._utils.types import Flags, Floats
from .readouts import Readout

class Probabilities(Readout):
    def __init__(
        self, n_queries: int, slope: Floats, offset: Floats, present: Flags, logarithms: bool = False
    ) -> None: ...
