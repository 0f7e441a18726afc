# Distances far from the origin, where s(x, x) + s(z, z) - 2 s(x, z) cancels.

from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int64_t

from .formulas cimport HARMONIC_MEAN, PRODUCT, Term
from .loops cimport Panel, Rows, index
from .vector cimport EPSILON, EXP2_FLOOR, real


cdef void measure_directly(
    double gamma, const Rows* points, index row, const Panel* panel, real* values
) noexcept nogil:
    """Turn a row's sums s(x, z) into minus its distances."""
    cdef double norms, at_least
    cdef Py_ssize_t c
    for c in range(panel.count):
        norms = (<const real*>points.norms)[row] + (<const real*>panel.values)[c]
        at_least = norms * (1 - (2 + points.n_features) * EPSILON) - 2 * values[c]
        if -gamma * at_least < EXP2_FLOOR:  # The kernel value is zero whatever the rounding was.
            values[c] = -at_least
        else:
            values[c] = -distance(panel.term, points, row, panel.points, panel.members[c])


cdef double distance(Term term, const Rows* a, index row_a, const Rows* b, index row_b) noexcept nogil:
    cdef int64_t i = a.start[row_a], j = b.start[row_b], feature_a, feature_b
    cdef double x, z, total = 0
    while i < a.stop[row_a] or j < b.stop[row_b]:
        feature_a = feature_at(a, row_a, i)
        feature_b = feature_at(b, row_b, j)
        x = z = 0
        if feature_a <= feature_b:
            x = (<const real*>a.values)[i]
            i += 1
        if feature_b <= feature_a:
            z = (<const real*>b.values)[j]
            j += 1
        if term == HARMONIC_MEAN:
            total += (x - z) / (x + z) * (x - z) if x != z else 0
        else:
            total += (x - z) * (x - z) if term == PRODUCT else fabs(x - z)
    return total


cdef inline int64_t feature_at(const Rows* points, index row, int64_t k) noexcept nogil:
    if k == points.stop[row]:
        return INT32_MAX
    return points.features[k] if points.features else k - points.start[row]
