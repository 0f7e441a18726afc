"""Find equal rows, let one variable stand for all of their variables, and share its value out again."""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp

from ..kernels.points cimport Points
from ..simd.loops cimport Rows, index

import numpy as np

cdef double ROUNDING = 1e-14  # Numbers that differ by this share count as equal.


def first_copies(Points points, const index[::1] bucket, const double[::1] y):
    """Return for each point the first one that has the same values and the same y. Equal points share a bucket."""
    cdef int bits = int(points.count).bit_length() + 1
    cdef index[::1] table = np.full(1 << bits, -1, np.int32), first = np.empty(points.count, np.int32)
    cdef const uint64_t[::1] norms = points.norms.view(np.uint64), targets = np.asarray(y).view(np.uint64)
    cdef uint64_t slot, factor = 0x9E3779B97F4A7C15ULL  # This is 2^64 / phi.
    cdef index i, j
    with nogil:
        for i in range(points.count):
            slot = ((norms[i] ^ norms[i] >> 32) * factor + (targets[i] ^ targets[i] >> 32)) * factor
            slot = (slot + bucket[i]) * factor >> 64 - bits
            first[i] = i
            for _ in range(8):  # A longer search could take quadratic time, and a missed copy does no harm.
                j = table[slot]
                if j < 0:
                    table[slot] = i
                    break
                if bucket[j] == bucket[i] and y[j] == y[i] and are_equal(&points.rows, points.itemsize, i, j):
                    first[i] = j
                    break
                slot = (slot + 1) & (table.shape[0] - 1)
    return first.base


cdef inline bint are_equal(const Rows* points, Py_ssize_t itemsize, index i, index j) noexcept nogil:
    cdef const char* values = <const char*>points.values
    cdef int64_t a = points.start[i], b = points.start[j], length = points.stop[i] - a
    if length != points.stop[j] - b or memcmp(values + a * itemsize, values + b * itemsize, length * itemsize):
        return False
    return not (points.features and memcmp(points.features + a, points.features + b, length * sizeof(index)))


def merge(const int64_t[::1] offsets, const index[::1] row, const index[::1] first_copy):
    """Return the variables that stay, and each variable's place among those. Twins merge with their own kind."""
    cdef int64_t[::1] place = np.empty(row.shape[0], np.int64), kept = np.empty(row.shape[0], np.int64)
    cdef int64_t[::1] latest = np.full(2 * first_copy.shape[0], -1, np.int64)
    cdef int64_t p, v, key, start, count = 0
    for p in range(offsets.shape[0] - 1):
        start = count
        for v in range(offsets[p], offsets[p + 1]):
            key = 2 * <int64_t>first_copy[row[v]] + (v > offsets[p] and row[v] == row[v - 1])
            if latest[key] < start:
                latest[key], kept[count] = count, v
                count += 1
            place[v] = latest[key]
    return kept.base[:count], place.base


def share_out(merged_beta, merged_bound, const int64_t[::1] place, const double[::1] bound, double[::1] beta):
    """Fill the copies' boxes in turn, which leaves the fewest support vectors."""
    cdef double[::1] left = np.where(merged_beta == merged_bound, np.inf, abs(merged_beta))
    cdef double size, room
    for v in range(place.shape[0]):
        size, room = left[place[v]], fabs(bound[v])
        left[place[v]] = size - room if size > room * (1 + ROUNDING) else 0
        beta[v] = bound[v] if size >= room * (1 - ROUNDING) else size if bound[v] > 0 else 0.0 - size
