# Weighted sums of kernel rows and of points. Whatever the precision of their terms, they end in float64.

from libc.stdint cimport int64_t

from .formulas cimport PRODUCT, Term
from .loops cimport PADDING, PANEL_VECTORS, Rows, index
from .vector cimport LANES, inlined, load, muladd, real, splat, store, vec, vectors_in


cdef void accumulate(
    void** values, const index* picks, const double* coefficients, Py_ssize_t count, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t c = 0
    while vectors_in(width - c) >= PANEL_VECTORS:
        accumulate_vectors(<real**>values, picks, c, coefficients, count, sums + c, PANEL_VECTORS)
        c += PANEL_VECTORS * LANES
    while c < width:
        accumulate_vectors(<real**>values, picks, c, coefficients, count, sums + c, 1)
        c += LANES


cdef inline inlined accumulate_vectors(
    real** values, const index* picks, Py_ssize_t offset, const double* coefficients, Py_ssize_t count, double* sums,
    int vectors,
) noexcept nogil:
    cdef vec partial[PANEL_VECTORS]
    cdef real lanes[PANEL_VECTORS * LANES]
    cdef const real* row
    cdef Py_ssize_t r, v, c
    for v in range(vectors):
        partial[v] = splat(0)
    for r in range(count):
        row = values[picks[r] if picks else r] + offset
        for v in range(vectors):
            partial[v] = muladd(splat(coefficients[r]), load(row + v * LANES), partial[v])
    for v in range(vectors):
        store(lanes + v * LANES, partial[v])
    for c in range(vectors * LANES):
        sums[c] += lanes[c]


cdef void combine(
    const Rows* points, const index* rows, const double* coefficients, Py_ssize_t count, double* w
) noexcept nogil:
    cdef const real* values = <const real*>points.values
    cdef double coefficient
    cdef int64_t r, k
    for r in range(count):
        coefficient = coefficients[r]
        if points.features:
            for k in range(points.start[rows[r]], points.stop[rows[r]]):
                w[points.features[k]] += coefficient * values[k]
        else:
            axpy(coefficient, values + points.start[rows[r]], w, points.n_features)


cdef void project(
    const Rows* points, const index* rows, const double* w, Py_ssize_t count, double* sums
) noexcept nogil:
    cdef const real* values = <const real*>points.values
    cdef double total
    cdef int64_t r, k
    for r in range(count):
        if points.features:
            total = 0
            for k in range(points.start[rows[r]], points.stop[rows[r]]):
                total += w[points.features[k]] * values[k]
        else:
            total = dot(values + points.start[rows[r]], w, points.n_features)
        sums[r] = total


cdef double precise_norm(Term term, const Rows* points, index row) noexcept nogil:
    cdef const real* x = <const real*>points.values + points.start[row]
    cdef double total
    sum_in_lanes(term, x, NULL, points.stop[row] - points.start[row], True, &total)
    return total


cdef inline void axpy(double a, const void* x, double* w, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(length):
        w[k] += a * (<const real*>x)[k]


cdef inline double dot(const void* x, const double* w, Py_ssize_t length) noexcept nogil:
    cdef double total
    sum_in_lanes(PRODUCT, <const real*>x, w, length, False, &total)
    return total


cdef inline inlined sum_in_lanes(
    Term term, const real* x, const double* w, Py_ssize_t length, bint is_norm, double* out
) noexcept nogil:
    """Compute s(x, x) or x . w in partial sums, which the compiler turns into vectors."""
    cdef double partial[PADDING]
    cdef double total = 0
    cdef Py_ssize_t f, i, k, whole = length // PADDING * PADDING
    if whole:
        for i in range(PADDING):
            partial[i] = 0
        for f in range(length // PADDING):
            for i in range(PADDING):
                k = f * PADDING + i
                partial[i] += scalar_term(term, x[k], x[k]) if is_norm else w[k] * x[k]
        for i in range(PADDING):
            total += partial[i]
    for k in range(whole, length):
        total += scalar_term(term, x[k], x[k]) if is_norm else w[k] * x[k]
    out[0] = total
