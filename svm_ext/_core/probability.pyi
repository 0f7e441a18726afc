from .._types import Flags, Floats, Integers
from .expansion import Readout
from .team import Team

def fit_sigmoids(offsets: Integers, value: Floats, positive: Integers, weight: Floats, team: Team) -> Floats: ...

class Probabilities(Readout):
    def __init__(self, n_queries: int, slope: Floats, offset: Floats, present: Flags) -> None: ...
