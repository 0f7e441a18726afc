"""The automatic search: climb along C for a few values of gamma, widen where the best is on an edge, and refine.

Good models lie along a ridge on which C falls as gamma grows (Keerthi and Lin 2003), so new points follow that.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .._utils.types import Floats
from .ranges import Axes

LEAST_GAIN = 0.1  # A gain counts from this share of the standard deviation of the best point's fold scores.
FLAT_UNTIL = 5  # A path whose score does not change at all goes on up to this position.


class Point(NamedTuple):
    """These are positions on the axes."""

    flexibility: float
    gamma: float = 0
    tube: float = 0


class Climb:
    """`evaluate` takes the parameters of some candidates, and returns a row of fold scores for each."""

    def __init__(self, axes: Axes, evaluate: Callable[[list[dict[str, float]]], Floats]) -> None:
        self.axes, self.evaluate = axes, evaluate
        self.score: dict[Point, float] = {}
        self.best, self.noise = Point(0), 0.0

    def run(self) -> None:
        gammas, steps = ((-1, 0, 1), (0, 1)) if self.axes.gamma else ((0,), (-1, 0, 1, 2))
        starts = [Point(step - gamma, gamma) for gamma in gammas for step in steps]
        self.visit([*starts, *(Point(step) for step in range(self.axes.flexibility.reach + 1))])
        while self.visit([*self.longer_paths(), *self.wider_range()]):
            pass
        self.refine()
        while self.visit(self.best._replace(tube=self.best.tube + step) for step in (-1, 1)):
            pass

    def longer_paths(self) -> Iterable[Point]:
        """Go on from the end of each path that was still improving there, and fast enough to catch up."""
        for gamma in dict.fromkeys(point.gamma for point in self.score):
            path = sorted(point for point in self.score if point.gamma == gamma)
            for end, before, step in ((path[-1], path[-2], 1), (path[0], path[1], -1)) if len(path) > 1 else ():
                gain = self.score[end] - self.score[before]
                hope = self.score[end] + 2 * gain
                # A score can also be flat because so little flexibility gives a constant function.
                is_flat = gain == 0 and step == 1 and end.flexibility < FLAT_UNTIL
                if (gain > LEAST_GAIN * self.noise or is_flat) and hope >= self.score[self.best]:
                    yield end._replace(flexibility=end.flexibility + step)

    def wider_range(self) -> Iterable[Point]:
        gammas = {point.gamma for point in self.score}
        for step in (step for step in (-1, 1) if self.best.gamma + step not in gammas):
            yield Point(self.best.flexibility, self.best.gamma + step)
            yield Point(self.best.flexibility - step, self.best.gamma + step)

    def refine(self) -> None:
        """Try half a step in C, and in gamma, each towards the better of its two neighbours."""
        c, gamma, _ = self.best
        tops = {point.gamma: self.score[point] for point in sorted(self.score, key=self.score.__getitem__)}
        along = max(-1, 1, key=lambda step: self.score.get(Point(c + step, gamma), -np.inf)) / 2
        across = max(-1, 1, key=lambda step: tops.get(gamma + step, -np.inf)) / 2
        beside = (Point(c - across + step, gamma + across) for step in (0, 2 * across))
        self.visit([Point(c + along, gamma), *beside])

    def visit(self, points: Iterable[Point]) -> bool:
        """Score the points that are new and within the axes, and return whether there were any."""
        new = [point for point in dict.fromkeys(points) if point not in self.score and self.is_inside(point)]
        if not new:
            return False
        candidates = [
            {axis.name: axis.value(at) for axis, at in zip(self.axes, one, strict=True) if axis} for one in new
        ]
        for point, scores in zip(new, self.evaluate(candidates), strict=True):
            is_scored = np.isfinite(scores).all()
            self.score[point] = float(scores.mean()) if is_scored else -np.inf
            if len(self.score) == 1 or self.score[point] > self.score[self.best] + LEAST_GAIN * self.noise:
                self.best, self.noise = point, float(scores.std()) if is_scored else 0.0
        return True

    def is_inside(self, point: Point) -> bool:
        return all(
            axis.first <= at <= axis.last if axis else at == 0 for axis, at in zip(self.axes, point, strict=True)
        )
