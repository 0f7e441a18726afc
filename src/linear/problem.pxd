"""The state of one binary problem or regression, which the methods hand on to each other from round to round."""

from ..runtime.buffer cimport Buffer
from ..runtime.thread_pool cimport Worker
from .design cimport Design
from .loss cimport Loss
from .programme cimport Programme


cdef enum Method:
    DUAL_DESCENT, NEWTON, PROXIMAL_NEWTON


cdef struct Problem:
    Worker* worker
    const Design* x
    const double* norms  # These are the squared norms of its rows.
    Loss loss
    Method method

    double* w
    double* values  # This is X w.
    double* beta

    # A Newton step moves w by `step`, and leaves it to the line search to take some of that back.
    double* step
    double* new_values
    double slope  # This is the objective's derivative along the step, where it began.

    # smoothing.pxd explains these.
    double smoothing
    double* multipliers
    bint has_multipliers  # They have been updated at least once.
    int n_steps, n_short_steps  # These count from the last change.
    int patience  # After so many short steps the smoothing widens.

    bint needs_cholesky  # Conjugate gradients have proved slower than a factorisation.

    Programme programme
    Buffer scratch
