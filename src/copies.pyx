"""Copy points into the forms that the vector loops like."""

from libc.stdint cimport int64_t

from .buffer cimport first_of
from .points cimport Points, copy_cost
from .simd cimport Rows, index
from .team cimport Member, Team, parallel

import numpy as np


cdef struct Copy:
    const Rows* source  # dense, float64
    const double* centre
    int64_t* bounds
    index* features
    double* values
    float* narrow_values


def narrowed(Points dense, const double[::1] centre, Team team):
    """`dense - centre` in float32."""
    cdef Py_ssize_t width = dense.rows.n_features
    values, bounds = np.empty(dense.count * width, np.float32), np.arange(dense.count + 1) * width
    cdef float[::1] view = values
    cdef Copy copy = Copy(&dense.rows, &centre[0], NULL, NULL, NULL, <float*>first_of(view))
    with nogil:
        parallel(&team.leader, narrow_rows, &copy, dense.count, copy_cost(width))
    return Points(values, None, bounds[:dense.count], bounds[1:], width)


cdef int narrow_rows(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Copy* copy = <Copy*>context
    cdef const double* row
    cdef Py_ssize_t i, f, width = copy.source.n_features
    for i in range(first, stop):
        row = <const double*>copy.source.values + copy.source.start[i]
        for f in range(width):
            copy.narrow_values[i * width + f] = <float>(row[f] - copy.centre[f])
    return 0


def compressed(Points dense, const double[::1] centre, Team team):
    """The values, features and row bounds of `dense - centre` without its zeros."""
    cdef Py_ssize_t i, width = dense.rows.n_features
    cdef int64_t[::1] bounds = np.zeros(dense.count + 1, np.int64)
    cdef Copy copy = Copy(&dense.rows, &centre[0], &bounds[0], NULL, NULL, NULL)
    with nogil:
        parallel(&team.leader, count_rows, &copy, dense.count, copy_cost(width))
        for i in range(dense.count):
            bounds[i + 1] += bounds[i]
    values, features = np.empty(bounds[dense.count]), np.empty(bounds[dense.count], np.int32)
    cdef double[::1] value_view = values
    cdef index[::1] feature_view = features
    copy.values, copy.features = <double*>first_of(value_view), <index*>first_of(feature_view)
    with nogil:
        parallel(&team.leader, compress_rows, &copy, dense.count, copy_cost(width))
    return values, features, bounds.base


cdef int count_rows(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Copy* copy = <Copy*>context
    cdef const double* row
    cdef Py_ssize_t i, f, count
    for i in range(first, stop):
        row, count = <const double*>copy.source.values + copy.source.start[i], 0
        for f in range(copy.source.n_features):
            count += row[f] - copy.centre[f] != 0
        copy.bounds[i + 1] = count
    return 0


cdef int compress_rows(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Copy* copy = <Copy*>context
    cdef const double* row
    cdef int64_t i, k, end
    cdef index f
    for i in range(first, stop):
        row, k, end = <const double*>copy.source.values + copy.source.start[i], copy.bounds[i], copy.bounds[i + 1]
        for f in range(copy.source.n_features):
            if k == end:
                break
            copy.values[k], copy.features[k] = row[f] - copy.centre[f], f  # a zero is overwritten: no branch
            k += row[f] - copy.centre[f] != 0
    return 0


def renumbered(
    const double[::1] values, const index[::1] features, start, stop, const index[::1] number, index n_common
):
    """The values, features and row bounds of sparse rows, with each feature replaced by its `number`.

    The numbers below `n_common` must keep the features' order, and so must the others.
    """
    cdef const int64_t[::1] starts = start, stops = stop
    bounds = np.concatenate([[0], np.cumsum(stop - start)])
    # One spare entry lets the loop write every feature, and keep those that it wants, without a branch.
    cdef double[::1] new_values = np.empty(bounds[len(start)] + 1)
    cdef index[::1] new_features = np.empty(len(new_values), np.int32)
    cdef int64_t i, k, at = 0
    cdef int rare
    with nogil:
        for i in range(starts.shape[0]):
            for rare in range(2):
                for k in range(starts[i], stops[i]):
                    new_values[at], new_features[at] = values[k], number[features[k]]
                    at += (new_features[at] >= n_common) == rare
    return new_values.base[:at], new_features.base[:at], bounds
