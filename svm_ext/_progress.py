"""The progress bar behind `verbose=True`."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import isnan, log10
from typing import Any

from ._core.team import Team


def progress_bar(name: str, total: float, unit: str, **options: Any) -> Any:
    from tqdm.auto import tqdm  # here, so that a quiet program never pays for it

    return tqdm(desc=name, total=total, unit=unit, **options)


@contextmanager
def watching(team: Team, name: str, n_problems: int, tol: float) -> Iterator[None]:
    """Count finished problems, or follow a single problem's gap down to `tol` in decades."""
    first_gap = None

    def count(team: Team) -> None:
        bar.update(min(team.done, n_problems) - bar.n)

    def follow_gap(team: Team) -> None:
        nonlocal first_gap
        if not isnan(team.gap):
            first_gap = first_gap or max(team.gap, 10 * tol)
            share = log10(first_gap / max(team.gap, tol)) / log10(first_gap / tol)
            bar.set_postfix_str(f"gap {team.gap:.1e}, tol {tol:g}", refresh=False)
            bar.update(max(0, share - bar.n))

    if n_problems > 1:
        bar, team.watcher = progress_bar(name, n_problems, " problems"), count
    else:
        bar, team.watcher = progress_bar(name, 1, "", bar_format="{l_bar}{bar}| [{elapsed}{postfix}]"), follow_gap
    with bar:
        yield
        team.done = n_problems
        team.watcher(team)
