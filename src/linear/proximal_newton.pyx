from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ..runtime.buffer cimport Buffer, carve, reserve, round_up
from ..runtime.costs cimport coordinate_cost
from ..simd.loops cimport index
from .columns cimport columns_bytes, copy_columns, lay_out_columns
from .coordinates cimport descend
from .design cimport Design, measure_rows
from .loss cimport RowLoss
from .programme cimport Coordinate

cdef double FORCING = 0.01  # A model is solved until its largest violation has fallen to this share,
cdef double MOST_EPOCHS = 200  # or for the cost of so many epochs.
cdef Py_ssize_t NEWCOMERS = 64  # So many features may join the working set, or as many as are in use.


cdef struct WorkingSet:
    index* place  # This is each feature's place in the set, or -1.
    index* features
    Py_ssize_t count
    double violation  # This is the largest violation of the optimality conditions.


cdef int proximal_newton_step(
    Problem* p, const double* pull, MemoryBudget copies, MemoryBudget factors
) except -1 nogil:
    cdef size_t size = round_up(p.x.width + 2, 16)
    cdef char* memory = <char*>reserve(&p.scratch, size * (2 * sizeof(index) + sizeof(int64_t)))
    cdef int64_t* bounds = <int64_t*>carve(&memory, size * sizeof(int64_t))
    cdef WorkingSet chosen = choose_features(p, pull, <index*>memory, <index*>memory + size)
    cdef Design z = lay_out_columns(p, chosen.place, chosen.count, bounds)
    cdef size_t n_bytes = round_up(chosen.count, 8) * (sizeof(Coordinate) + sizeof(double))
    n_bytes += round_up(z.width, 8) * sizeof(double) + columns_bytes(p, &z)
    cdef double* norms
    cdef Buffer buffer = Buffer(NULL, 0)
    try:
        memory = <char*>copies.acquire(p.worker, &buffer, n_bytes)
        p.programme.coordinates = <Coordinate*>carve(&memory, chosen.count * sizeof(Coordinate))
        norms = <double*>carve(&memory, chosen.count * sizeof(double))
        p.programme.u = <double*>memset(carve(&memory, z.width * sizeof(double)), 0, z.width * sizeof(double))
        copy_columns(p, chosen.place, &z, memory)
        measure_rows(p.worker, &z, norms)
        solve_model(p, chosen, &z, norms, pull, factors)
    finally:
        copies.give_back(&buffer)
    return 0


cdef int solve_model(
    Problem* p, WorkingSet chosen, const Design* z, const double* norms, const double* pull, MemoryBudget factors
) except -1 nogil:
    """The model gains pull . w - |w|, which is the dual gain of the interval [pull - 1, pull + 1]."""
    cdef Coordinate* c
    cdef Py_ssize_t j, k
    for k in range(chosen.count):
        j = chosen.features[k]
        p.programme.coordinates[k] = Coordinate(RowLoss(pull[j] - 1, pull[j] + 1, INFINITY), p.w[j], norms[k], k, k)
    p.programme.z = z
    p.programme.count = chosen.count
    p.programme.is_squared = False
    cdef double cost_limit = p.programme.cost + MOST_EPOCHS * chosen.count * coordinate_cost(z.mean_length)
    descend(p.worker, &p.programme, factors, 0, FORCING * chosen.violation, cost_limit)
    memset(p.step, 0, p.x.width * sizeof(double))
    p.slope = 0
    for k in range(chosen.count):
        c = &p.programme.coordinates[k]
        j = chosen.features[c.row]
        p.step[j] = c.beta - p.w[j]
        p.slope -= p.step[j] * (c.loss.low if (p.w[j] or c.beta) > 0 else c.loss.high)
    return 0


cdef WorkingSet choose_features(const Problem* p, const double* pull, index* place, index* features) noexcept nogil:
    """The violators are gathered in `place`, and those under their mean are dropped until few enough are left."""
    cdef Py_ssize_t j, k, n_left, n_used = 0, n_violators = 0
    cdef double mean, violation = 0
    for j in range(p.x.width):
        if p.w[j]:
            features[n_used] = j
            n_used += 1
            violation = max(violation, fabs(pull[j] - copysign(1, p.w[j])))
        elif fabs(pull[j]) > 1:
            place[n_violators] = j
            n_violators += 1
            violation = max(violation, fabs(pull[j]) - 1)
    while n_violators > max(NEWCOMERS, n_used):
        mean, n_left = 0, 0
        for k in range(n_violators):
            mean += fabs(pull[place[k]]) / n_violators
        for k in range(n_violators):
            if fabs(pull[place[k]]) > mean:
                place[n_left] = place[k]
                n_left += 1
        n_violators = n_left if 0 < n_left < n_violators else NEWCOMERS  # Otherwise they are all equal.
    memcpy(features + n_used, place, n_violators * sizeof(index))
    memset(place, -1, p.x.width * sizeof(index))
    for k in range(n_used + n_violators):
        place[features[k]] = k
    return WorkingSet(place, features, n_used + n_violators, violation)
