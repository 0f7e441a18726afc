"""Copy points into the forms that suit the vector loops."""

from cython cimport floating
from libc.stdint cimport int64_t

from ..runtime.buffer cimport data_of
from ..runtime.costs cimport row_product_cost
from ..runtime.thread_pool cimport ThreadPool, Worker, parallel_for
from ..simd.loops cimport Rows, index
from .points cimport Points

import numpy as np


cdef struct Conversion:
    const Rows* source  # These points are dense.
    Py_ssize_t itemsize
    const double* origin
    int64_t* bounds
    index* features
    void* values


cdef inline const double* source_row(const Conversion* job, Py_ssize_t i) noexcept nogil:
    return <const double*>job.source.values + job.source.start[i]


def to_float32(Points dense, const double[::1] origin, ThreadPool pool):
    """Return `dense - origin` in float32."""
    cdef Py_ssize_t width = dense.n_features
    values = np.empty(dense.count * width, np.float32)
    cdef float[::1] view = values
    cdef Conversion job = Conversion(&dense.rows, dense.loops.itemsize, &origin[0], NULL, NULL, <void*>data_of(view))
    with nogil:
        parallel_for(&pool.caller, round_rows, &job, dense.count, row_product_cost(width))
    bounds = np.arange(0, (dense.count + 1) * width, width, np.int64)
    return Points(values, None, bounds[:dense.count], bounds[1:], width)


cdef int round_rows(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Conversion* job = <Conversion*>context
    cdef const double* row
    cdef Py_ssize_t i, f, width = job.source.n_features
    for i in range(first, stop):
        row = source_row(job, i)
        for f in range(width):
            (<float*>job.values)[i * width + f] = <float>(row[f] - job.origin[f])
    return 0


def to_sparse(Points dense, const double[::1] origin, ThreadPool pool):
    """Return the values, features and row bounds of `dense - origin` without its zeros, in the same precision."""
    cdef Py_ssize_t i
    cdef int64_t[::1] bounds = np.zeros(dense.count + 1, np.int64)
    cdef Conversion job = Conversion(&dense.rows, dense.loops.itemsize, &origin[0], &bounds[0], NULL, NULL)
    with nogil:
        parallel_for(&pool.caller, find_nonzeros, &job, dense.count, row_product_cost(dense.n_features))
        for i in range(dense.count):
            bounds[i + 1] += bounds[i]
    values = np.empty(bounds[dense.count], dense.values.dtype)
    cdef const unsigned char[::1] value_bytes = values.view(np.uint8)
    cdef index[::1] features = np.empty(bounds[dense.count], np.int32)
    job.values = <void*>data_of(value_bytes)
    job.features = <index*>data_of(features)
    with nogil:
        parallel_for(&pool.caller, find_nonzeros, &job, dense.count, row_product_cost(dense.n_features))
    return values, features.base, bounds.base


cdef int find_nonzeros(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Conversion* job = <Conversion*>context
    for i in range(first, stop):
        if job.itemsize == sizeof(float):
            find_in_row(job, i, <const float*>job.source.values + job.source.start[i], <float*>job.values)
        else:
            find_in_row(job, i, <const double*>job.source.values + job.source.start[i], <double*>job.values)
    return 0


cdef void find_in_row(const Conversion* job, Py_ssize_t i, const floating* row, floating* values) noexcept nogil:
    """Count the row's nonzeros, or copy them once there are `values` to hold them."""
    cdef const double* origin = job.origin
    cdef index* features = job.features
    cdef int64_t k = 0, end, f
    if not values:
        for f in range(job.source.n_features):
            k += row[f] - origin[f] != 0
        job.bounds[i + 1] = k
        return
    k, end, f = job.bounds[i], job.bounds[i + 1], 0
    while k < end:
        # A zero is written too, and then overwritten, which spares a branch.
        values[k] = row[f] - origin[f]
        features[k] = f
        k += row[f] - origin[f] != 0
        f += 1


def renumber(
    const double[::1] values, const index[::1] features, start, stop, const index[::1] number, index n_common
):
    """Return the values, features and row bounds of sparse rows, with each feature replaced by its `number`.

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
                    new_values[at] = values[k]
                    new_features[at] = number[features[k]]
                    at += (new_features[at] >= n_common) == rare
    return new_values.base[:at], new_features.base[:at], bounds
