from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ..linalg.cholesky cimport Triangle, cholesky_solve, entry_at, ridged_cholesky
from ..linalg.conjugate_gradients cimport Operator, conjugate_gradients
from ..linalg.products cimport gram, gram_bytes, gram_row_cost
from ..runtime.buffer cimport Buffer, carve, carve_vector, vector_bytes
from ..runtime.costs cimport cholesky_cost, row_product_cost
from ..simd.loops cimport loops_for
from .design cimport rows_of, stored_feature, stored_value, times, transposed_times

cdef double USUAL_ITERATIONS = 20  # Conjugate gradients take about so many on a well-conditioned problem.
cdef double MOST_ITERATIONS = 2000
cdef double FORCING = 0.05  # They stop when the residual has fallen to this share.
# The preconditioner is the identity plus this share of the diagonal of X' D X (Hsia, Chiang and Lin 2018).
cdef double DIAGONAL_SHARE = 0.01


cdef double iteration_cost(const Design* x, double count) noexcept nogil:
    return 2 * count * row_product_cost(x.mean_length) + 4 * row_product_cost(x.width)


cdef double factoring_cost(const Design* x, double count, MemoryBudget factors) noexcept nogil:
    cdef double lanes = loops_for(sizeof(double)).lanes, width = x.width
    if width**2 * sizeof(double) / 2 > factors.largest:
        return INFINITY
    return count * gram_row_cost(rows_of(x, NULL, 0), x.width) + cholesky_cost(width, lanes)


cdef double solving_cost(const Design* x, double count, MemoryBudget factors) noexcept nogil:
    return min(factoring_cost(x, count, factors), USUAL_ITERATIONS * iteration_cost(x, count))


cdef double solve(
    Hessian hessian, const double* right, double* out, bint* needs_cholesky, MemoryBudget factors
) except -1 nogil:
    cdef double each = iteration_cost(hessian.x, hessian.count), cost = 0
    cdef double factoring = factoring_cost(hessian.x, hessian.count, factors), affordable = factoring / each
    cdef size_t by_row = vector_bytes(hessian.count)
    cdef Buffer buffer = Buffer(NULL, 0)
    cdef char* memory
    try:
        if affordable > USUAL_ITERATIONS and not needs_cholesky[0]:
            memory = <char*>factors.acquire(hessian.worker, &buffer, by_row + 3 * vector_bytes(hessian.x.width))
            cost = each * iterate(&hessian, right, out, min(affordable, MOST_ITERATIONS), memory)
            needs_cholesky[0] = cost >= factoring
            if not needs_cholesky[0]:
                return cost
        memory = <char*>factors.acquire(hessian.worker, &buffer, by_row + gram_bytes(hessian.x.width))
        factorize_and_solve(&hessian, right, out, memory)
    finally:
        factors.give_back(&buffer)
    return cost + factoring


cdef struct Factoring:
    const Hessian* hessian
    double* last_column
    Triangle matrix


cdef int factorize_and_solve(const Hessian* hessian, const double* right, double* out, char* memory) except -1 nogil:
    cdef double* last_column = <double*>carve(&memory, hessian.count * sizeof(double))
    cdef Factoring job = Factoring(hessian, last_column, Triangle(<double*>memory, hessian.x.width))
    for r in range(hessian.count):
        hessian.weights[r] = sqrt(hessian.weights[r])
        last_column[r] = hessian.weights[r] * hessian.x.constant
    ridged_cholesky(hessian.worker, &job.matrix, fill_matrix, &job)
    cholesky_solve(job.matrix, <double*>memcpy(out, right, hessian.x.width * sizeof(double)))
    return 0


cdef int fill_matrix(void* context) except -1 nogil:
    cdef Factoring* job = <Factoring*>context
    cdef const Hessian* h = job.hessian
    gram(h.worker, rows_of(h.x, h.rows, h.count), h.weights, &job.last_column, job.matrix)
    for j in range(job.matrix.size):
        entry_at(job.matrix, j, j)[0] += 1
    return 0


cdef struct Iteration:
    const Hessian* hessian
    double* by_row


cdef Py_ssize_t iterate(const Hessian* h, const double* right, double* out, double limit, char* memory) except -1 nogil:
    cdef Iteration job = Iteration(h, carve_vector(&memory, h.count))
    cdef double* diagonal = carve_vector(&memory, h.x.width)
    precondition(h, diagonal)
    cdef Operator a = Operator(h.x.width, hessian_times, &job, diagonal)
    return conjugate_gradients(h.worker, a, right, out, FORCING, limit, <double*>memory)


cdef const double* hessian_times(void* context, const double* vector) except NULL nogil:
    cdef const Hessian* h = (<Iteration*>context).hessian
    cdef double* by_row = (<Iteration*>context).by_row
    times(h.worker, h.x, h.rows, h.count, vector, by_row)
    for r in range(h.count):
        by_row[r] *= h.weights[r]
    cdef double* image = transposed_times(h.worker, h.x, h.rows, h.count, by_row)
    for j in range(h.x.width):
        image[j] += vector[j]
    return image


cdef void precondition(const Hessian* h, double* diagonal) noexcept nogil:
    cdef const Design* x = h.x
    cdef Py_ssize_t r, j
    cdef int64_t entry
    memset(diagonal, 0, x.width * sizeof(double))
    for r in range(h.count):
        for entry in range(x.points.start[h.rows[r]], x.points.stop[h.rows[r]]):
            diagonal[stored_feature(x, h.rows[r], entry)] += h.weights[r] * stored_value(x, entry) ** 2
        diagonal[x.width - 1] += h.weights[r] * x.constant**2
    for j in range(x.width):
        diagonal[j] = 1 + DIAGONAL_SHARE * diagonal[j]
