"""Pivots are tried a block at a time, so that most of the work is one matrix product for each block."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int64_t

from ..runtime.buffer cimport carve, ceil_div, round_up
from ..runtime.thread_pool cimport parallel_for
from ..simd.loops cimport PADDING, ROWS_AT_ONCE, Loops, Matrix

# A candidate becomes a pivot if its remainder is at least this share of the largest.
cdef double PIVOT_THRESHOLD = 0.03


cdef struct Factorization:
    const Loops* loops
    Py_ssize_t n_rows, rank, max_rank
    double* factor  # Z has a stride of max_rank.
    double* remainder  # This is the diagonal of K - Z Z'.
    double* rounding  # A smaller remainder counts as zero.
    double largest  # This is the largest remainder.

    Py_ssize_t n_candidates, first_new
    Py_ssize_t candidates[PADDING]
    double* candidate_rows  # These are their rows of Z, transposed.
    double* columns  # These are their columns of K - Z Z', as it was at rank `first_new`.


cdef double pivoted_cholesky_bytes(Py_ssize_t n_rows, Py_ssize_t max_rank) noexcept nogil:
    return (<double>round_up(n_rows, PADDING) * (max_rank + PADDING + 4) + PADDING * max_rank) * sizeof(double)


cdef bint pivoted_cholesky(
    Worker* worker, Kernel kernel, const index* rows, Py_ssize_t n_rows, Py_ssize_t max_rank, Rows* points,
    RowMatrix* z, char** memory,
) except -1 nogil:
    cdef size_t size = round_up(n_rows, PADDING) * sizeof(double)
    cdef int64_t* start = <int64_t*>carve(memory, size)
    cdef index* numbers = <index*>carve(memory, size)
    cdef Factorization state
    state.loops = kernel.loops
    state.n_rows = n_rows
    state.rank = 0
    state.max_rank = max_rank
    state.factor = <double*>carve(memory, size * max_rank)
    state.remainder = <double*>carve(memory, size)
    state.rounding = <double*>carve(memory, size)
    state.candidate_rows = <double*>carve(memory, PADDING * max_rank * sizeof(double))
    state.columns = <double*>carve(memory, PADDING * size)

    read_diagonal(worker, kernel, rows, n_rows, state.remainder)
    state.largest = 0
    for i in range(n_rows):
        state.rounding[i] = 8 * DBL_EPSILON * fabs(state.remainder[i])
        state.largest = max(state.largest, state.remainder[i])
        start[i] = i * max_rank
        numbers[i] = i
    cdef double negligible = 8 * DBL_EPSILON * sqrt(max_rank) * state.largest, earlier_largest = state.largest
    cdef Py_ssize_t earlier_rank = 0
    while state.largest > 0:
        if state.rank == max_rank:
            return False
        # The remainder falls ever more slowly, so the search ends if even its latest rate would not suffice.
        if 4 * (state.rank - earlier_rank) > max_rank:
            if (
                log(earlier_largest / state.largest) * (max_rank - state.rank)
                < log(state.largest / negligible) * (state.rank - earlier_rank)
            ):
                return False
            earlier_rank = state.rank
            earlier_largest = state.largest
        load_candidates(worker, kernel, rows, &state)
        while state.rank < max_rank and take_best_candidate(&state):
            pass
    points[0] = Rows(state.factor, NULL, start, NULL, NULL, NULL, state.rank, 0, False, 0)
    z[0] = RowMatrix(kernel.loops, points, numbers, n_rows, state.rank)
    return True


cdef int load_candidates(Worker* worker, Kernel kernel, const index* rows, Factorization* state) except -1 nogil:
    """The candidates are the rows with the largest remainder in each of several stretches."""
    cdef index kernel_rows[PADDING]
    cdef Py_ssize_t c, i, k, best, length = ceil_div(state.n_rows, PADDING)
    state.n_candidates = ceil_div(state.n_rows, length)
    state.first_new = state.rank
    for c in range(PADDING):
        best = min(c, state.n_candidates - 1) * length
        for i in range(best, min(best + length, state.n_rows)):
            best = i if state.remainder[i] > state.remainder[best] else best
        state.candidates[c] = best
        kernel_rows[c] = rows[best]
        for k in range(state.rank):
            state.candidate_rows[k * PADDING + c] = state.factor[best * state.max_rank + k]
    kernel.submatrix(worker, rows, state.n_rows, kernel_rows, PADDING, state.columns, PADDING)
    cdef double cost = <double>ROWS_AT_ONCE * state.rank * PADDING / state.loops.lanes
    return parallel_for(worker, subtract_known, state, ceil_div(state.n_rows, ROWS_AT_ONCE), cost)


cdef int subtract_known(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Factorization* state = <Factorization*>context
    cdef Py_ssize_t piece, top
    for piece in range(first, stop):
        top = piece * ROWS_AT_ONCE
        state.loops.add_product(
            True,
            Matrix(state.factor + top * state.max_rank, state.max_rank), False,
            Matrix(state.candidate_rows, PADDING),
            Matrix(state.columns + top * PADDING, PADDING), False,
            state.rank, min(<Py_ssize_t>ROWS_AT_ONCE, state.n_rows - top), PADDING,
        )
    return 0


cdef bint take_best_candidate(Factorization* state) noexcept nogil:
    """Add a column to Z, and return whether a candidate was good enough for that."""
    cdef Py_ssize_t c, i, k, best = 0
    for c in range(state.n_candidates):
        best = c if state.remainder[state.candidates[c]] > state.remainder[state.candidates[best]] else best
    cdef Py_ssize_t pivot = state.candidates[best], rank = state.rank
    if not state.remainder[pivot] > PIVOT_THRESHOLD * state.largest:
        return False
    cdef const double* pivot_row = state.factor + pivot * state.max_rank
    cdef double* row
    cdef double inverse = 1 / sqrt(state.remainder[pivot]), growth = sqrt(1 + rank)
    cdef double value, limit, largest = 0
    for i in range(state.n_rows):
        row = state.factor + i * state.max_rank
        value = state.columns[i * PADDING + best]
        for k in range(state.first_new, rank):
            value -= row[k] * pivot_row[k]
        # Cauchy-Schwarz bounds each entry. Only rounding, or an indefinite kernel, can exceed that.
        limit = sqrt(max(state.remainder[i], 0.0) + state.rounding[i] * growth)
        row[rank] = min(max(value * inverse, -limit), limit)
        value = state.remainder[i] - row[rank] ** 2
        state.remainder[i] = value if value > state.rounding[i] * growth and i != pivot else 0
        largest = max(largest, state.remainder[i])
    state.largest = largest
    state.rank += 1
    return True


cdef int read_diagonal(Worker* worker, Kernel kernel, const index* rows, Py_ssize_t count, double* out) except -1 nogil:
    cdef double square[PADDING * PADDING]
    cdef Py_ssize_t i, size, top = 0
    while top < count:
        size = min(<Py_ssize_t>PADDING, count - top)
        kernel.submatrix(worker, rows + top, size, rows + top, size, square, PADDING)
        for i in range(size):
            out[top + i] = square[i * PADDING + i]
        top += size
    return 0
