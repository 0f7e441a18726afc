"""Cut the binary problems of a fit into batches: every class pair, under each of several weightings."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._utils.arrays import ranges
from .._utils.pairs import column_for, pair_number
from .._utils.types import Floats, Integers
from .problems import Samples

BATCH_ROWS = 2**18  # The problems of one batch have at most so many rows between them, unless there is only one.
TILE_CLASSES = 16  # The pairs come in square tiles of this side, so that the rows of a tile can stay in the cache.
SIGNS = np.array([1.0, -1.0])


class Batch(NamedTuple):
    weighting: Integers  # Each problem belongs to this weighting, and these ascend.
    function: Integers  # Each problem gives this function of its model.
    samples: Samples
    column: Integers  # Each sample gives this coefficient of its row.

    def by_weighting(self) -> Iterator[tuple[int, slice, slice]]:
        """Yield each weighting with the slice of its problems and the slice of its samples."""
        first, offsets = 0, self.samples.offsets
        while first < len(self.weighting):
            weighting = int(self.weighting[first])
            stop = int(self.weighting.searchsorted(weighting, "right"))
            yield weighting, slice(first, stop), slice(offsets[first], offsets[stop])
            first = stop


def class_sizes(label: Integers, n_classes: int, weights: Floats) -> Integers:
    """Return, for each weighting, how many rows of each class have weight."""
    return np.array([np.bincount(label[weight > 0], minlength=n_classes) for weight in weights])


def batches(
    label: Integers, target: Floats | None, weights: Floats, sizes: Integers, n_steps: int = 1
) -> Iterator[Batch]:
    """Yield the problems whose classes all have weight. With more than two classes, `label` must ascend."""
    n_classes = sizes.shape[1]
    # The rows with weight lie in order of weighting and then of class, so a problem is one or two ranges of them.
    rows = weights.nonzero()[1].astype(np.int32)
    weights = weights.ravel() if len(rows) == weights.size else weights[weights > 0]
    starts = sizes.cumsum().reshape(sizes.shape) - sizes
    for pairs, functions, columns in _tiles(n_classes):
        start, length = starts.take(pairs, axis=1), sizes.take(pairs, axis=1)
        start, length = start.reshape(-1, pairs.shape[1]), length.reshape(-1, pairs.shape[1])
        pending = length.min(axis=1).nonzero()[0]
        while len(pending):
            offsets = np.zeros(len(pending) + 1, np.int64)
            length.take(pending, axis=0).sum(axis=1).cumsum(out=offsets[1:])
            count = max(1, int(offsets.searchsorted(BATCH_ROWS // n_steps)) - 1)
            chosen, pending, offsets = pending[:count], pending[count:], offsets[: count + 1]
            weighting, pair = np.divmod(chosen, len(pairs))
            lengths = length.take(chosen, axis=0).ravel()
            picked: Integers | slice = slice(start[chosen[0], 0], start[chosen[0], 0] + offsets[-1])
            if n_classes > 2 or chosen[-1] - chosen[0] >= count:  # Otherwise the ranges are adjacent, and need no copy.
                picked = ranges(start.take(chosen, axis=0).ravel(), lengths)
            row = rows[picked]
            if n_classes > 2:
                y = SIGNS[None].repeat(count, axis=0).repeat(lengths)
                column = columns.take(pair, axis=0).repeat(lengths)
            else:
                y = SIGNS.take(label.take(row)) if target is None else target.take(row)
                column = np.zeros(len(row), np.int32)
            yield Batch(weighting, functions[pair], Samples(offsets, row, y, weights[picked]), column)


def _tiles(n_classes: int) -> Iterator[tuple[Integers, Integers, Integers]]:
    for top in range(0, max(1, n_classes - 1), TILE_CLASSES):
        for left in range(top, n_classes, TILE_CLASSES):
            yield _tile(n_classes, top, left)


@lru_cache(maxsize=32)
def _tile(n_classes: int, top: int, left: int) -> tuple[Integers, Integers, Integers]:
    """Return the pairs of one tile, their functions, and which coefficient each of their classes has in those."""
    if n_classes == 1:
        return np.zeros((1, 1), np.intp), np.zeros(1, np.intp), np.zeros((1, 1), np.int32)
    first, second = np.ogrid[top : top + TILE_CLASSES, left : min(left + TILE_CLASSES, n_classes)]
    pairs = np.add(np.argwhere(first < second), [top, left])
    return pairs, pair_number(pairs[:, 0], pairs[:, 1], n_classes), column_for(pairs, pairs[:, ::-1]).astype(np.int32)
