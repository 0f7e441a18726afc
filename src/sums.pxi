# Weighted sums of kernel rows and of points. Whatever the precision, they end in float64.

from libc.stdint cimport int64_t

from .simd cimport PANEL_VECTORS, Rows, index
from .vector cimport LANES, load, muladd, real, splat, store, vec, vectors_in


cdef enum:
    PARTIAL_SUMS = 16  # of a dense dot product; the compiler turns them into vectors


cdef void accumulate(
    void** values, const index* picks, const double* coefficients, Py_ssize_t count, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t c = 0
    while c < width:
        if vectors_in(width - c) >= PANEL_VECTORS:
            c += accumulate_vectors(<real**>values, picks, c, coefficients, count, sums + c, PANEL_VECTORS)
        else:
            c += accumulate_vectors(<real**>values, picks, c, coefficients, count, sums + c, 1)


cdef inline int accumulate_vectors(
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
    return vectors * LANES


cdef void combine(
    const Rows* points, const index* rows, const double* coefficients, Py_ssize_t count, double* w
) noexcept nogil:
    cdef const real* values = <const real*>points.values
    cdef double coefficient
    cdef int64_t r, k, start
    for r in range(count):
        coefficient, start = coefficients[r], points.start[rows[r]]
        if points.features:
            for k in range(start, points.stop[rows[r]]):
                w[points.features[k]] += coefficient * values[k]
        else:
            for k in range(points.n_features):
                w[k] += coefficient * values[start + k]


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
            total = dense_dot(values + points.start[rows[r]], w, points.n_features)
        sums[r] = total


cdef inline double dense_dot(const real* x, const double* w, Py_ssize_t length) noexcept nogil:
    cdef double partial[PARTIAL_SUMS]
    cdef double total = 0
    cdef Py_ssize_t f, i, whole = length // PARTIAL_SUMS * PARTIAL_SUMS
    if whole:
        for i in range(PARTIAL_SUMS):
            partial[i] = 0
        for f in range(length // PARTIAL_SUMS):
            for i in range(PARTIAL_SUMS):
                partial[i] += w[f * PARTIAL_SUMS + i] * x[f * PARTIAL_SUMS + i]
        for i in range(PARTIAL_SUMS):
            total += partial[i]
    for f in range(whole, length):
        total += w[f] * x[f]
    return total
