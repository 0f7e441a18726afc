"""The progress bars behind `verbose=True`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from math import isnan, log10
from threading import Event, Thread

from .._core.runtime.progress import Progress

REDRAW_SECONDS = 0.25


@contextmanager
def progress_bar(name: str, total: int, unit: str, read: Callable[[], tuple[float, str]]) -> Iterator[None]:
    """Show what `read` returns: how much of the total is done, and a remark. Without a `unit`, show only the share.

    A thread of its own draws the bar, so that it moves whatever the work is doing.
    """
    from tqdm.auto import tqdm  # A quiet program never pays for this import.

    count = f"{{n_fmt}}/{{total_fmt}} {unit} " if unit else ""
    bar = tqdm(desc=name, total=total, bar_format="{l_bar}{bar}| " + count + "[{elapsed_s:.1f} s{postfix}]")
    has_ended = Event()

    def draw() -> None:
        done, remark = read()
        bar.n = max(bar.n, min(done, total))
        bar.set_postfix_str(remark)

    def keep_drawing() -> None:
        while not has_ended.wait(REDRAW_SECONDS):
            draw()

    painter = Thread(target=keep_drawing, daemon=True)
    with bar:
        painter.start()
        try:
            yield
            bar.n = total
        finally:
            has_ended.set()
            painter.join()
            draw()


def solver_bar(
    name: str, progress: Progress, n_problems: int, tol: float, unit: str = "updates"
) -> AbstractContextManager[None]:
    """Count the solved problems, or follow a single problem's gap down to `tol` in decades."""
    largest_gap = 10 * tol

    def count_problems() -> tuple[float, str]:
        return progress.n_solved, f"{progress.n_updates:,} {unit}"

    def follow_gap() -> tuple[float, str]:
        nonlocal largest_gap
        if isnan(gap := progress.gap):
            return 0, ""
        largest_gap = max(largest_gap, gap)
        share = log10(largest_gap / max(gap, tol)) / log10(largest_gap / tol)
        return min(share, 0.99), f"{progress.n_updates:,} {unit}, gap {gap:.1e}, tol {tol:g}"

    if n_problems > 1:
        return progress_bar(name, n_problems, "problems", count_problems)
    return progress_bar(name, 1, "", follow_gap)
