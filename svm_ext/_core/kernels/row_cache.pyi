class RowCache:
    n_rows: int
    strip_width: int
    n_strips: int
    capacity: int
    nbytes: int
    def __init__(self, n_rows: int, strip_width: int, itemsize: int, budget: float) -> None: ...
    def use(self, strip: int, row: int) -> bool: ...
