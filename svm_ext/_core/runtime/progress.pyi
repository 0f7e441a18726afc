class Progress:
    n_solved: int
    n_updates: int
    gap: float
    def add(self, n_solved: int, n_updates: int, gap: float) -> None: ...
