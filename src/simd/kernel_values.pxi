# The formulas of the built-in kernels, for either storage. formulas.pxd describes them.

from libc.math cimport M_LOG2E
from libc.stdint cimport int64_t

from ..runtime.buffer cimport ceil_div
from .formulas cimport (
    FAR_FROM_ORIGIN,
    HARMONIC_MEAN,
    INT16_PRODUCT,
    INTERSECTION,
    LINEAR,
    MINIMUM,
    OVERLAP,
    POLYNOMIAL,
    PRODUCT,
    TANIMOTO,
    Formula,
    Kind,
    Term,
    is_radial,
)
from .loops cimport ROWS_AT_ONCE, Panel, Rows, index
from .vector cimport (
    HAS_INT16_PRODUCTS,
    LANES,
    TINY,
    exp2_minus,
    from_int32,
    if_at_least,
    inlined,
    lane,
    load,
    maximum,
    minimum,
    muladd,
    muladd_int16,
    real,
    splat,
    store,
    vec,
    vectors_in,
)


cdef inline vec add_term(Term term, vec x, vec z, vec total) noexcept nogil:
    """Add one feature's term to the sums s(x, z). Exchanging x and z must change no bit."""
    if term == PRODUCT:
        return muladd(x, z, total)
    if term == INT16_PRODUCT:
        return muladd_int16(x, z, total)
    if term == MINIMUM:
        return total + minimum(x, z)
    if term == OVERLAP:
        return total + maximum(maximum(minimum(x, z), -maximum(x, z)), splat(0))
    # In this order nothing overflows, and equal arguments come back exactly.
    return muladd(minimum(x, z), maximum(x, z) / muladd(splat(0.5), x + z, splat(TINY)), total)


cdef inline vec as_reals(Term term, vec total, const Rows* x, const Rows* z) noexcept nogil:
    return from_int32(total) * splat(x.spacing * z.spacing) if term == INT16_PRODUCT else total


cdef inline real scalar_term(Term term, real x, real z) noexcept nogil:
    return x * z if term == PRODUCT else lane(add_term(term, splat(x), splat(z), splat(0)), 0)


cdef void pack(Panel* panel) noexcept nogil:
    if panel.points.features:
        pack_sparse(panel)
    else:
        for v in range(vectors_in(panel.count)):
            pack_dense(panel, v)


cdef void evaluate(
    const Formula* formula, const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, void** out
) noexcept nogil:
    cdef Py_ssize_t piece, top, r, height
    for piece in range(ceil_div(count, ROWS_AT_ONCE)):
        top = piece * ROWS_AT_ONCE
        height = min(<Py_ssize_t>ROWS_AT_ONCE, count - top)
        if panel.term == PRODUCT:  # Each term needs a branch here, so that its loops are compiled for it alone.
            sum_terms(PRODUCT, points, rows + top, height, panel, <real**>out + top)
        elif HAS_INT16_PRODUCTS and panel.term == INT16_PRODUCT:
            dense_sums(INT16_PRODUCT, points, rows + top, height, panel, <real**>out + top)
        elif panel.term == OVERLAP:
            sum_terms(OVERLAP, points, rows + top, height, panel, <real**>out + top)
        elif panel.term == MINIMUM:
            sum_terms(MINIMUM, points, rows + top, height, panel, <real**>out + top)
        else:
            sum_terms(HARMONIC_MEAN, points, rows + top, height, panel, <real**>out + top)
        if formula.kind != LINEAR and formula.kind != INTERSECTION:
            for r in range(top, top + height):
                finish_row(formula, points, rows[r], panel, <real*>out[r])


cdef inline inlined sum_terms(
    Term term, const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out
) noexcept nogil:
    if points.features:
        sparse_sums(term, points, rows, count, panel, out)
    else:
        dense_sums(term, points, rows, count, panel, out)


cdef inline inlined finish_row(
    const Formula* formula, const Rows* points, index row, const Panel* panel, real* values
) noexcept nogil:
    """Turn a row's sums s(x, z) into kernel values."""
    cdef const real* norms = <const real*>panel.values
    cdef real norm = (<const real*>points.norms)[row]
    cdef vec gamma = splat(formula.gamma)
    cdef vec coef0 = splat(formula.coef0)
    cdef vec rate = splat(formula.gamma * M_LOG2E)
    cdef vec total, minus_distance, value
    cdef Kind kind = formula.kind
    cdef int64_t degree = formula.degree
    cdef Py_ssize_t v

    if sizeof(real) == sizeof(double) and is_radial(kind) and formula.gamma * norm > FAR_FROM_ORIGIN:
        measure_directly(formula.gamma, points, row, panel, values)
        # With these norms the loop below computes 2 v - v from each value v.
        norm = 0
        norms = values
    for v in range(vectors_in(panel.count)):
        total = load(values + v * LANES)
        minus_distance = muladd(splat(2), total, splat(-norm) - load(norms + v * LANES))
        if is_radial(kind):
            value = exp2_minus(rate * minus_distance, 0)
        elif kind == TANIMOTO:
            value = ratio(total, total - minus_distance)
        elif kind == POLYNOMIAL:
            value = power(muladd(gamma, total, coef0), degree)
        else:
            value = hyperbolic_tangent(muladd(gamma, total, coef0))
        store(values + v * LANES, value)


cdef inline vec ratio(vec part, vec whole) noexcept nogil:
    """Two rows of zeros are equal, so their ratio is 1."""
    return if_at_least(splat(0), whole, splat(1), part / whole)


cdef inline vec power(vec base, int64_t degree) noexcept nogil:
    cdef vec result = base if degree & 1 else splat(1)
    while degree > 1:
        degree >>= 1
        base = base * base
        if degree & 1:
            result = result * base
    return result


cdef inline vec hyperbolic_tangent(vec x) noexcept nogil:
    """tanh |x| = -m / (m + 2), where m = exp(-2 |x|) - 1."""
    cdef vec m = exp2_minus(splat(2 * M_LOG2E) * minimum(x, -x), 1)
    return if_at_least(x, splat(0), -m, m) / (m + splat(2))
