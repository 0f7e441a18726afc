from libc.float cimport DBL_MAX
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..linalg.products cimport RowMatrix, multiply_transposed
from ..linear.coordinates cimport descend
from ..linear.design cimport Design
from ..linear.loss cimport RowLoss
from ..linear.programme cimport Coordinate, Programme
from ..runtime.buffer cimport Buffer, release, reserve
from ..runtime.costs cimport coordinate_cost
from ..runtime.thread_pool cimport is_overdue
from ..simd.formulas cimport PRODUCT
from .start cimport make_feasible
from .variables cimport Extremes, Variables, find_extremes, multiplier

cdef double PENALTY = 0.1  # The constant feature has this share of a row's squared norm.
cdef double REDUCTION = 0.03  # The multiplier is updated whenever the violations have fallen to this share.


cdef int descend_on_weights(Decomposition descent, Kernel kernel, double work) except -1 nogil:
    cdef Variables* x = descent.x
    cdef RowMatrix z = kernel.features(x.row, x.count)
    cdef Design design = Design(z.loops, z.points[0], kernel.n_rows, z.points.n_features + 1, 0, z.mean_length)
    cdef Programme programme = Programme(&design, NULL, x.count, False, NULL, 0, 0, 0)
    cdef Extremes extremes = find_extremes(x, descent.everything)
    cdef double violation = extremes.gap, goal = descent.rule.goal(&extremes) / 4
    cdef double update_cost = 2 * coordinate_cost(z.mean_length)  # Two steps count as one pair update.
    cdef Buffer buffer = Buffer(NULL, 0)
    cdef Py_ssize_t k
    work = min(work, update_cost * (descent.options.max_updates - descent.updates))
    descent.subproblem.matrix.give_back()
    try:
        programme.u = <double*>reserve(&buffer, design.width * sizeof(double) + x.count * sizeof(Coordinate))
        programme.coordinates = <Coordinate*>(programme.u + design.width)
        memcpy(programme.u, multiply_transposed(descent.worker, z, x.beta), design.width * sizeof(double))
        design.constant = describe(x, z, programme.coordinates)
        programme.u[design.width - 1] = multiplier(&extremes, 0) / design.constant
        while violation > goal and programme.cost < work and not is_overdue(descent.worker):
            violation = max(REDUCTION * violation, goal)
            descend(descent.worker, &programme, descent.subproblem.matrix.budget, 0, violation, work)
            programme.u[design.width - 1] += design.constant * (sum_of(&programme) - x.totals[0])
        for k in range(x.count):
            x.beta[programme.coordinates[k].variable] = programme.coordinates[k].beta
    finally:
        release(&buffer)
    make_feasible(x)
    descent.count_work(<int64_t>(min(programme.cost, work) / update_cost), programme.cost)
    return 0


cdef double describe(const Variables* x, RowMatrix z, Coordinate* coordinates) noexcept nogil:
    """Fill in the coordinates, and return the constant feature."""
    cdef double penalty = 0
    cdef RowLoss loss
    cdef Py_ssize_t v
    for v in range(x.count):
        loss.low = x.target[v] if x.bound[v] > 0 else -DBL_MAX
        loss.high = DBL_MAX if x.bound[v] > 0 else x.target[v]
        loss.cost = fabs(x.bound[v])
        coordinates[v].loss, coordinates[v].beta = loss, x.beta[v]
        coordinates[v].row, coordinates[v].variable = x.row[v], v
        coordinates[v].norm = z.loops.precise_norm(PRODUCT, z.points, x.row[v])
        penalty += PENALTY * coordinates[v].norm / x.count
    penalty = penalty or 1
    for v in range(x.count):
        coordinates[v].norm += penalty
    return sqrt(penalty)


cdef double sum_of(const Programme* programme) noexcept nogil:
    cdef double total = 0
    for k in range(programme.count):
        total += programme.coordinates[k].beta
    return total
