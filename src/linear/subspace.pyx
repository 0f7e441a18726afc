from libc.math cimport copysign, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ..linalg.cholesky cimport Triangle, cholesky_delete, cholesky_solve, entry_at, ridged_cholesky, triangle_bytes
from ..runtime.buffer cimport Buffer, carve, round_up
from ..runtime.costs cimport cholesky_cost, coordinate_cost, pivot_cost, row_product_cost
from ..runtime.thread_pool cimport check_interrupt
from ..simd.loops cimport FUNCTIONS_AT_ONCE, Functions, loops_for
from .design cimport add_row, clear_row, evaluate
from .loss cimport dual_bound, dual_ridge
from .programme cimport Coordinate, feasible, is_free, residual_of
from .truncated_newton cimport TRUNCATED_ITERATIONS, truncated_newton_step

# This share is added to the diagonal. Where the optimum is not unique, rounding then does not choose among the optima.
cdef double DAMPING = 1e-11
cdef Py_ssize_t MOST_FACTORED = 2500  # A factor for more variables costs as much as a thousand epochs or more.


cdef struct Subspace:
    Worker* worker
    const Programme* programme
    Triangle matrix
    int64_t* start  # These two locate the free variables' rows of Z.
    int64_t* stop
    double* dense_rows
    double* beta
    double* residual
    double* step


cdef double subspace_cost(const Design* z, Py_ssize_t n_free, MemoryBudget factors) noexcept nogil:
    """More free variables than Z has columns make the matrix singular or nearly so, and many of them will be held."""
    if is_too_large(n_free, factors):
        return TRUNCATED_ITERATIONS * n_free * coordinate_cost(z.mean_length)
    return factoring_cost(z, n_free) + max(1, n_free - z.width) * pivot_cost(n_free)


cdef inline bint is_too_large(Py_ssize_t size, MemoryBudget factors) noexcept nogil:
    return size > MOST_FACTORED or triangle_bytes(size) > factors.largest


cdef double factoring_cost(const Design* z, double size) noexcept nogil:
    cdef double products = size**2 / 2 * row_product_cost(z.mean_length) / rows_at_once(z)
    return products + cholesky_cost(size, loops_for(sizeof(double)).lanes)


cdef double subspace_step(
    Worker* worker, Programme* programme, Py_ssize_t n_active, MemoryBudget factors
) except -1 nogil:
    cdef Coordinate* free = programme.coordinates
    cdef Py_ssize_t k, size = 0, n_pivots = 1
    for k in range(n_active):
        if is_free(&free[k], programme.is_squared):
            free[k], free[size] = free[size], free[k]
            size += 1
    if is_too_large(size, factors):
        truncated_newton_step(worker, programme, size, factors)
        return subspace_cost(programme.z, size, factors)
    cdef size_t vector = round_up(size, 8) * sizeof(double)
    cdef size_t row = round_up(rows_at_once(programme.z) * programme.z.width, 8) * sizeof(double)
    cdef size_t n_bytes = row + 5 * vector + triangle_bytes(size)
    cdef Buffer buffer = Buffer(NULL, 0)
    cdef char* memory
    cdef Subspace s
    try:
        memory = <char*>memset(factors.acquire(worker, &buffer, n_bytes), 0, n_bytes)
        s.worker = worker
        s.programme = programme
        s.dense_rows = <double*>carve(&memory, row)
        s.start = <int64_t*>carve(&memory, vector)
        s.stop = <int64_t*>carve(&memory, vector)
        s.beta = <double*>carve(&memory, vector)
        s.residual = <double*>carve(&memory, vector)
        s.step = <double*>carve(&memory, vector)
        s.matrix = Triangle(<double*>memory, size)
        for k in range(size):
            s.start[k] = programme.z.points.start[free[k].row]
            s.stop[k] = programme.z.points.stop[free[k].row]
            s.beta[k] = free[k].beta
            s.residual[k] = residual_of(programme, &free[k])
        ridged_cholesky(worker, &s.matrix, fill_matrix, &s)
        while step_until_held(&s):
            check_interrupt(worker)
            n_pivots += 1
        for k in range(size):
            add_row(programme.z, free[k].row, s.beta[k] - free[k].beta, programme.u)
            free[k].beta = s.beta[k]
    finally:
        factors.give_back(&buffer)
    return factoring_cost(programme.z, size) + n_pivots * pivot_cost(size)


cdef int fill_matrix(void* context) except -1 nogil:
    """A few rows at a time serve as the weights of linear functions, which are evaluated on the rows from there on."""
    cdef const Subspace* s = <Subspace*>context
    cdef const Coordinate* free = s.programme.coordinates
    cdef Design rest = s.programme.z[0]
    cdef const double* weights[FUNCTIONS_AT_ONCE]
    cdef double* out[FUNCTIONS_AT_ONCE]
    cdef double intercepts[FUNCTIONS_AT_ONCE]
    cdef Py_ssize_t k, count, top = 0
    while top < s.matrix.size:
        rest.points.start = s.start + top
        rest.points.stop = s.stop + top
        rest.count = s.matrix.size - top
        count = min(rest.count, rows_at_once(&rest))
        for k in range(count):
            add_row(&rest, k, 1, s.dense_rows + k * rest.width)
            weights[k] = s.dense_rows + k * rest.width
            out[k] = entry_at(s.matrix, top + k, top)
            intercepts[k] = rest.constant**2
        evaluate(s.worker, &rest, Functions(count, &weights[0], &intercepts[0], &out[0], 1, 1, NULL, 0))
        for k in range(count):
            clear_row(&rest, k, s.dense_rows + k * rest.width)
            out[k][k] *= 1 + DAMPING
            out[k][k] += dual_ridge(free[top + k].loss, s.programme.is_squared)
        top += count
    return 0


cdef inline Py_ssize_t rows_at_once(const Design* z) noexcept nogil:
    return 1 if z.points.features else FUNCTIONS_AT_ONCE


cdef bint step_until_held(Subspace* s) noexcept nogil:
    """Take a Newton step, or the part of it that is feasible. Return whether a variable had to be held."""
    cdef const Coordinate* free = s.programme.coordinates
    cdef double end, held_at = 0, length = 1
    cdef Py_ssize_t k, held = -1
    memcpy(s.step, s.residual, s.matrix.size * sizeof(double))
    cholesky_solve(s.matrix, s.step)
    for k in range(s.matrix.size):
        if not isfinite(s.step[k]):
            return False
        end = copysign(dual_bound(free[k].loss, s.programme.is_squared), s.step[k])
        if s.step[k] * free[k].beta < 0 and free[k].loss.low < free[k].loss.high:
            end = 0
        if s.step[k] and (end - s.beta[k]) / s.step[k] < length:
            length = max(0.0, (end - s.beta[k]) / s.step[k])
            held = k
            held_at = end
    for k in range(s.matrix.size):
        s.beta[k] = feasible(&free[k], s.programme.is_squared, s.beta[k] + length * s.step[k])
        s.residual[k] *= 1 - length
    if held >= 0:
        s.beta[held] = held_at
        s.residual[held] = 0
        cholesky_delete(s.matrix, held, s.step)
    return held >= 0
