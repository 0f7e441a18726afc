from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t

from ..runtime.costs cimport coordinate_cost
from ..runtime.platform cimport prefetch
from ..runtime.thread_pool cimport check_interrupt, is_overdue
from ..simd.loops cimport index
from .design cimport Design, add_row, row_times
from .loss cimport clip, dual_bound, dual_ridge, row_gap, shortfall
from .programme cimport Coordinate, is_free
from .subspace cimport subspace_cost, subspace_step


cdef enum:
    LOOK_AHEAD = 4  # A row is prefetched so many steps before its turn,
    PREFETCHED = 128  # up to so many of its entries. The processor follows on from there.
    CHECK_EVERY = 1024  # Ctrl-C is looked for after so many steps.


cdef struct Epoch:  # Each variable is judged when its turn comes, so these are only estimates.
    double gap, violation
    Py_ssize_t n_active, n_free


cdef int descend(
    Worker* worker, Programme* programme, MemoryBudget factors, double gap_goal, double violation_goal,
    double cost_limit,
) except -1 nogil:
    """Subspace steps get as much work as the epochs have had, so they waste at most half of the time."""
    cdef Epoch epoch = Epoch(INFINITY, INFINITY, programme.count, 0)
    cdef double cost
    while epoch.gap > gap_goal and epoch.violation > violation_goal and programme.cost < cost_limit:
        if epoch.gap < INFINITY and is_overdue(worker):
            break
        cost = (1 + epoch.n_active) * coordinate_cost(programme.z.mean_length)
        run_epoch(worker, programme, &epoch)
        programme.credit += cost
        programme.cost += cost
        if epoch.n_free and programme.credit > subspace_cost(programme.z, epoch.n_free, factors):
            cost = subspace_step(worker, programme, epoch.n_active, factors)
            programme.credit = -cost
            programme.cost += cost
    return 0


cdef int run_epoch(Worker* worker, Programme* programme, Epoch* epoch) except -1 nogil:
    """A variable is shrunk if it is held at zero or at its bound by more than the last epoch's largest violation."""
    cdef const Design* z = programme.z
    cdef Coordinate* active = programme.coordinates
    cdef Coordinate c
    cdef bint is_squared = programme.is_squared
    cdef double value, curvature, bound, beta, threshold = epoch.violation
    cdef Py_ssize_t k, count = epoch.n_active
    shuffle(active, count, &programme.random)
    epoch[0] = Epoch(0, 0, 0, 0)
    for k in range(count):
        if k % CHECK_EVERY == 0:
            check_interrupt(worker)
        prefetch(z.points.start + active[min(k + 2 * LOOK_AHEAD, count - 1)].row)
        prefetch_row(z, active[min(k + LOOK_AHEAD, count - 1)].row)
        c = active[k]
        value = row_times(z, c.row, programme.u)
        curvature = c.norm + dual_ridge(c.loss, is_squared)
        bound = dual_bound(c.loss, is_squared)
        beta = shortfall(c.loss, value - c.norm * c.beta)
        beta = clip(beta / curvature, -bound, bound) if beta else 0
        if beta != c.beta:
            add_row(z, c.row, beta - c.beta, programme.u)
            epoch.gap += row_gap(c.loss, is_squared, c.beta, value) if c.loss.cost < INFINITY else INFINITY
            epoch.violation = max(epoch.violation, fabs(beta - c.beta) * curvature)
            c.beta = beta
        elif not is_free(&c, is_squared) and min(fabs(value - c.loss.low), fabs(value - c.loss.high)) > threshold:
            continue
        epoch.n_free += is_free(&c, is_squared)
        active[k] = active[epoch.n_active]
        active[epoch.n_active] = c
        epoch.n_active += 1
    return 0


cdef inline void prefetch_row(const Design* z, index row) noexcept nogil:
    cdef int64_t entry = z.points.start[row], stop = min(z.points.stop[row], entry + PREFETCHED)
    while entry < stop:
        prefetch(<const char*>z.points.values + entry * z.loops.itemsize)
        if z.points.features:
            prefetch(z.points.features + (entry << z.points.has_long_features))
        entry += 8


cdef void shuffle(Coordinate* coordinates, Py_ssize_t count, uint64_t* state) noexcept nogil:
    """The Fisher-Yates shuffle, on Knuth's linear congruential generator."""
    cdef Py_ssize_t k, other
    for k in range(1, count):
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
        other = (state[0] >> 32) * (k + 1) >> 32
        coordinates[k], coordinates[other] = coordinates[other], coordinates[k]
