from enum import IntEnum

class Status(IntEnum):
    SOLVED = 0
    MAX_ITER = 1
    ROUNDING = 2
    STALLED = 3
    NO_MARGIN = 4
    TIME_LIMIT = 5

UNITS: dict[str, int]
