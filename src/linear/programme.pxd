"""A quadratic programme with one variable for each of some rows of a matrix Z, and no constraint but a box.

It has the form of the dual problem in loss.pxd, with the vector u = u0 + Z' (beta - beta0) in place of X' beta.
Under the L2 penalty it is that dual, and u is the weights. Under the L1 penalty it is the model of a proximal
Newton step: the variables are weights, and the rows of Z are columns of X.
"""

from libc.math cimport fabs
from libc.stdint cimport uint64_t

from ..simd.loops cimport index
from .design cimport Design, row_times
from .loss cimport RowLoss, clip, dual_bound, dual_ridge


cdef struct Coordinate:
    RowLoss loss
    double beta
    double norm  # This is the squared norm of its row.
    index row
    index variable  # The methods only carry this along, for a caller with several variables on a row.


cdef struct Programme:
    const Design* z
    Coordinate* coordinates  # The methods reorder them.
    Py_ssize_t count
    bint is_squared
    double* u
    uint64_t random  # This is the state of the generator that shuffles them.
    double cost  # So much work has been done, in the unit of costs.pxd.
    double credit  # So much of it may still be matched by subspace steps.


cdef inline bint is_free(const Coordinate* c, bint is_squared) noexcept nogil:
    return (c.beta != 0) & (fabs(c.beta) < dual_bound(c.loss, is_squared))


cdef inline double feasible(const Coordinate* c, bint is_squared, double beta) noexcept nogil:
    """Return a free variable's new beta, stopped at zero if there is a kink, and at its bound."""
    if beta * c.beta < 0 and c.loss.low < c.loss.high:
        return 0
    return clip(beta, -dual_bound(c.loss, is_squared), dual_bound(c.loss, is_squared))


cdef inline double residual_of(const Programme* programme, const Coordinate* c) noexcept nogil:
    """Return the objective's derivative in a free variable."""
    cdef double target = c.loss.low if c.beta > 0 else c.loss.high
    return target - row_times(programme.z, c.row, programme.u) - dual_ridge(c.loss, programme.is_squared) * c.beta
