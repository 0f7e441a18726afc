# Squared distances far from the origin, where |x|^2 + |z|^2 - 2 x.z cancels.

from libc.stdint cimport INT32_MAX, int64_t

from .loops cimport Panel, Rows, index
from .vector cimport EPSILON, EXP2_FLOOR, real


cdef void measure_directly(
    double gamma, const Rows* points, index row, const Panel* panel, real* values
) noexcept nogil:
    """Turn a row's dot products into -|x - z|^2."""
    cdef double norms, at_least
    cdef Py_ssize_t c
    for c in range(panel.count):
        norms = (<const real*>points.norms)[row] + (<const real*>panel.values)[c]
        at_least = norms * (1 - (2 + points.n_features) * EPSILON) - 2 * values[c]
        if -gamma * at_least < EXP2_FLOOR:  # The kernel value is zero whatever the rounding was.
            values[c] = -at_least
        else:
            values[c] = -squared_distance(points, row, panel.points, panel.members[c])


cdef double squared_distance(const Rows* a, index row_a, const Rows* b, index row_b) noexcept nogil:
    cdef int64_t i = a.start[row_a], j = b.start[row_b], feature_a, feature_b
    cdef double difference, total = 0
    while i < a.stop[row_a] or j < b.stop[row_b]:
        feature_a = feature_at(a, row_a, i)
        feature_b = feature_at(b, row_b, j)
        difference = 0
        if feature_a <= feature_b:
            difference += (<const real*>a.values)[i]
            i += 1
        if feature_b <= feature_a:
            difference -= (<const real*>b.values)[j]
            j += 1
        total += difference * difference
    return total


cdef inline int64_t feature_at(const Rows* points, index row, int64_t k) noexcept nogil:
    if k == points.stop[row]:
        return INT32_MAX
    return points.features[k] if points.features else k - points.start[row]
