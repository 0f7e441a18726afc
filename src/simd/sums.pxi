# Weighted sums of kernel rows, and norms. Whatever the precision of their terms, they end in float64.

from libc.math cimport fabs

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


cdef double precise_norm(Term term, const Rows* points, index row) noexcept nogil:
    """The compiler turns the partial sums into vectors. Of equal arguments, every term but the product is |x|."""
    cdef const real* x = <const real*>points.values + points.start[row]
    cdef double partial[PADDING]
    cdef double total = 0
    cdef Py_ssize_t f, i, k, length = points.stop[row] - points.start[row], whole = length // PADDING * PADDING
    if whole:
        for i in range(PADDING):
            partial[i] = 0
        for f in range(length // PADDING):
            for i in range(PADDING):
                k = f * PADDING + i
                partial[i] += x[k] * x[k] if term == PRODUCT else fabs(x[k])
        for i in range(PADDING):
            total += partial[i]
    for k in range(whole, length):
        total += x[k] * x[k] if term == PRODUCT else fabs(x[k])
    return total
