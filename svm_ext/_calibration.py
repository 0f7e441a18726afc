"""Platt scaling: a sigmoid for each class pair, fitted to decision values of rows that were held out."""

import numpy as np

from ._core.expansion import Expansion
from ._core.probability import fit_sigmoids
from ._core.readouts import Values
from ._formulations import Formulation
from ._optimize import Controls
from ._pairs import coefficient_row, functions_of
from ._training import Model, Trainer
from ._types import Floats, Integers

N_FOLDS = 5
CERTAIN = 40.0  # a logit whose probability rounds to 1
BATCH_VALUES = 2**21  # decision values held at once


def calibrate(
    trainer: Trainer,
    formulation: Formulation,
    controls: Controls,
    weight: Floats,
    sample_weight: Floats,
    model: Model,
    random: np.random.RandomState,
) -> Floats:
    """A row (A, B) for each pair. The folds train under `weight`, from `model`; the loss counts `sample_weight`."""
    fold, alone = _deal(trainer.label, weight > 0, random)
    folds = np.arange(fold.max() + 1)
    weights = weight * ((fold != folds[:, None]) | alone)  # a class's only row cannot be spared
    held_out = np.zeros((len(weight), trainer.n_classes - 1))  # each row's values in its own class's pairs
    for k, fitted in enumerate(trainer.train([formulation], controls, weights, [model] * len(folds))[0]):
        _evaluate(trainer, fitted, (fold == k).nonzero()[0], held_out)

    counted = (sample_weight * (weight > 0))[None]
    sigmoids = np.outer(model.intercept, [0, -CERTAIN])  # stays only where a class has no weight, and always loses
    for pairs, samples in trainer.batches(counted, trainer.class_sizes(counted)):
        line = coefficient_row(trainer.n_classes, samples.spread(pairs), trainer.label[samples.row])
        values = held_out[samples.row, line]
        positive = (samples.y > 0).view(np.uint8)
        sigmoids[pairs] = fit_sigmoids(samples.offsets, values, positive, samples.weight, trainer.team)
    return sigmoids


def _deal(label: Integers, present: np.ndarray, random: np.random.RandomState) -> tuple[Integers, np.ndarray]:
    """Deal each class's rows out to the folds in random order. Also mark those that are alone in their class."""
    rows = present.nonzero()[0]
    rows = rows[label[rows].argsort(kind="stable")]  # first, so that the kernel's order of rows does not matter
    rows = rows[np.lexsort((random.permutation(len(rows)), label[rows]))]
    sizes, fold = np.bincount(label[rows], minlength=label.max() + 1), np.full(len(label), -1)
    fold[rows] = (np.arange(len(rows)) - (sizes.cumsum() - sizes)[label[rows]]) % N_FOLDS
    return fold, sizes[label] == 1


def _evaluate(trainer: Trainer, model: Model, rows: Integers, out: Floats) -> None:
    functions, n_functions = functions_of(trainer.n_classes), len(model.intercept)
    sizes = np.bincount(trainer.label[model.support], minlength=trainer.n_classes)
    expansion = Expansion(model.support.astype(np.int32), model.coefficients, sizes, functions, model.intercept)
    height = 1 + BATCH_VALUES // n_functions
    for top in range(0, len(rows), height):
        batch = rows[top : top + height]
        values = expansion.evaluate(trainer.kernel, batch, Values(len(batch), n_functions), trainer.team)
        out[batch] = values[np.arange(len(batch))[:, None], functions[trainer.label[batch]]]
