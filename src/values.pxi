# Kernel values, from the dot products of either storage.

from libc.math cimport M_LOG2E
from libc.stdint cimport INT32_MAX, int64_t

from .buffer cimport pieces
from .formulas cimport FAR_OUT, LINEAR, POLYNOMIAL, RBF, Formula, Kind, is_radial, vanishes_from
from .simd cimport ROWS_AT_ONCE, Panel, Rows, index
from .vector cimport EPSILON, LANES, exp2_less, if_at_least, load, minimum, muladd, real, splat, store, vec, vectors_in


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
    for piece in range(pieces(count, ROWS_AT_ONCE)):
        top = piece * ROWS_AT_ONCE
        height = min(<Py_ssize_t>ROWS_AT_ONCE, count - top)
        if points.features:
            sparse_products(points, rows + top, height, panel, <real**>out + top)
        else:
            dense_products(points, rows + top, height, panel, <real**>out + top)
        if formula.kind != LINEAR:
            for r in range(top, top + height):
                finish_row(formula, points, rows[r], panel, <real*>out[r])


cdef inline void finish_row(
    const Formula* formula, const Rows* points, index row, const Panel* panel, real* values
) noexcept nogil:
    cdef const real* norms = <const real*>panel.values
    cdef real norm = (<const real*>points.norms)[row]
    cdef vec gamma = splat(formula.gamma), coef0 = splat(formula.coef0), rate = splat(formula.gamma * M_LOG2E)
    cdef vec dot, closeness, value
    cdef Kind kind = formula.kind
    cdef int64_t degree = formula.degree
    cdef Py_ssize_t v

    if sizeof(real) == sizeof(double) and is_radial(kind) and formula.gamma * norm > FAR_OUT:
        measure_directly(formula, points, row, panel, values)
        norm, norms = 0, values  # so that `closeness` is 2 v - v
    for v in range(vectors_in(panel.count)):
        dot = load(values + v * LANES)
        closeness = muladd(splat(2), dot, splat(-norm) - load(norms + v * LANES))  # -|x - z|^2
        if kind == RBF:
            value = exp2_less(rate * closeness, 0)
        elif kind == POLYNOMIAL:
            value = power(muladd(gamma, dot, coef0), degree)
        else:  # SIGMOID
            value = hyperbolic_tangent(muladd(gamma, dot, coef0))
        store(values + v * LANES, value)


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
    cdef vec m = exp2_less(splat(2 * M_LOG2E) * minimum(x, -x), 1)
    return if_at_least(x, splat(0), -m, m) / (m + splat(2))


cdef void measure_directly(
    const Formula* formula, const Rows* points, index row, const Panel* panel, real* values
) noexcept nogil:
    """Turn dot products into -|x - z|^2 far from the origin, where |x|^2 + |z|^2 - 2 x.z cancels."""
    cdef double norms, at_least
    cdef Py_ssize_t c
    for c in range(panel.count):
        norms = (<const real*>points.norms)[row] + (<const real*>panel.values)[c]
        at_least = norms * (1 - (2 + points.n_features) * EPSILON) - 2 * values[c]
        if formula.gamma * at_least > vanishes_from(formula.kind):
            values[c] = -at_least
        else:
            values[c] = -squared_distance(points, row, panel.points, panel.members[c])


cdef double squared_distance(const Rows* a, index row_a, const Rows* b, index row_b) noexcept nogil:
    cdef int64_t i = a.start[row_a], j = b.start[row_b], here, there
    cdef double difference, total = 0
    while i < a.stop[row_a] or j < b.stop[row_b]:
        here, there = feature_at(a, row_a, i), feature_at(b, row_b, j)
        difference = 0
        if here <= there:
            difference += (<const real*>a.values)[i]
            i += 1
        if there <= here:
            difference -= (<const real*>b.values)[j]
            j += 1
        total += difference * difference
    return total


cdef inline int64_t feature_at(const Rows* points, index row, int64_t k) noexcept nogil:
    if k == points.stop[row]:
        return INT32_MAX
    return points.features[k] if points.features else k - points.start[row]
