from collections.abc import Callable

class Team:
    size: int
    gap: float
    done: int
    watcher: Callable[[Team], None] | None
    def __init__(self, count_threads: Callable[[], int]) -> None: ...
    def __enter__(self) -> Team: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
