class Progress:
    n_solved: int
    n_updates: int
    gap: float
