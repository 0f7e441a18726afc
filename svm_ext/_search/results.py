"""Turn the scores of a search into scikit-learn's table and warnings."""

import warnings
from collections import Counter
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from .._utils.types import Floats
from .evaluation import Result


def report_failures(results: list[Result], error_score: float) -> None:
    """Give one warning for all fits that failed, and one for all scores."""
    fits = Counter(result.fit_error for result in results if result.fit_error)
    scores = Counter(chain.from_iterable(result.score_errors for result in results))
    if fits.total() == len(results):
        raise ValueError(f"All the {len(results)} fits failed:{_list(fits)}")
    if fits:
        summary = f"{fits.total()} of {len(results)} fits failed, and score {error_score}:"
        warnings.warn(summary + _list(fits), FitFailedWarning, stacklevel=3)
    if scores:
        summary = f"Scoring failed {scores.total()} times, and those scores are {error_score}:"
        warnings.warn(summary + _list(scores), UserWarning, stacklevel=3)


def _list(reasons: Counter) -> str:
    return "".join(f"\n{count} x {reason}" for reason, count in reasons.most_common(3))


def tabulate(
    candidates: list[dict], results: list[Result], sides: tuple[str, ...], metrics: list[str] | None, error_score: float
) -> dict[str, Any]:
    table: dict[str, Any] = {}

    def summarise(name: str, values: list[float], by_split: bool) -> Floats:
        cells = np.array(values, float).reshape(len(candidates), -1)
        if by_split:
            table.update({f"split{k}_{name}": column for k, column in enumerate(cells.T)})
        with np.errstate(invalid="ignore"):
            table[f"mean_{name}"], table[f"std_{name}"] = cells.mean(axis=1), cells.std(axis=1)
        return table[f"mean_{name}"]

    def score(result: Result, side: str, metric: str) -> float:
        value = result.scores.get(side, error_score)
        return float(value.get(metric, error_score) if isinstance(value, dict) else value)

    summarise("fit_time", [result.fit_time for result in results], by_split=False)
    summarise("score_time", [result.score_time for result in results], by_split=False)
    for name in dict.fromkeys(chain.from_iterable(candidates)):
        table[f"param_{name}"] = _masked_column(candidates, name)
    table["params"] = candidates
    for metric in metrics or ["score"]:
        for side in sides:
            means = summarise(f"{side}_{metric}", [score(result, side, metric) for result in results], by_split=True)
            if not np.isfinite(means).all():
                warnings.warn(f"One or more of the {side} scores are non-finite: {means}", UserWarning, stacklevel=3)
            if side == "test":
                ranks = rankdata(np.where(np.isnan(means), np.inf, -means), "min")
                table[f"rank_test_{metric}"] = ranks.astype(np.int32)
    return table


def _masked_column(candidates: list[dict], name: str) -> np.ma.MaskedArray:
    values = {k: candidate[name] for k, candidate in enumerate(candidates) if name in candidate}
    numeric = all(isinstance(value, Real) for value in values.values())
    column = np.ma.masked_all(len(candidates), np.array(list(values.values())).dtype if numeric else object)
    for k, value in values.items():
        column[k] = value
    return column
