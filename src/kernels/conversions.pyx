"""Copy points into the forms that suit the vector loops."""

from libc.stdint cimport int64_t, uint8_t

from ..runtime.buffer cimport data_of
from ..runtime.costs cimport row_product_cost
from ..runtime.thread_pool cimport ThreadPool, Worker, parallel_for
from ..simd.loops cimport Rows, index
from .points cimport Points, stored

import numpy as np


cdef enum Pass:
    ROUND, COUNT_NONZEROS, COPY_NONZEROS


cdef struct Conversion:
    Pass what
    const Rows* source  # These points are dense.
    Py_ssize_t itemsize
    const double* origin
    int64_t* bounds
    index* features
    void* values


def to_float32(Points dense, const double[::1] origin, ThreadPool pool):
    """Return `dense - origin` in float32."""
    cdef Py_ssize_t width = dense.n_features
    values = np.empty(dense.count * width, np.float32)
    cdef float[::1] view = values
    convert(Conversion(ROUND, &dense.rows, dense.itemsize, &origin[0], NULL, NULL, <void*>data_of(view)), dense, pool)
    bounds = np.arange(0, (dense.count + 1) * width, width, np.int64)
    return Points(values, None, bounds[:dense.count], bounds[1:], width)


def to_sparse(Points dense, const double[::1] origin, ThreadPool pool):
    """Return the float64 values, the features and the row bounds of `dense - origin` without its zeros."""
    cdef int64_t[::1] bounds = np.zeros(dense.count + 1, np.int64)
    cdef Conversion job = Conversion(COUNT_NONZEROS, &dense.rows, dense.itemsize, &origin[0], &bounds[0], NULL, NULL)
    convert(job, dense, pool)
    np.cumsum(bounds.base, out=bounds.base)
    cdef double[::1] values = np.empty(bounds[dense.count])
    cdef index[::1] features = np.empty(bounds[dense.count], np.int32)
    job.what, job.values, job.features = COPY_NONZEROS, <void*>data_of(values), <index*>data_of(features)
    convert(job, dense, pool)
    return values.base, features.base, bounds.base


cdef int convert(Conversion job, Points dense, ThreadPool pool) except -1:
    with nogil:
        return parallel_for(&pool.caller, convert_rows, &job, dense.count, row_product_cost(dense.n_features))


cdef int convert_rows(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Conversion* job = <Conversion*>context
    for i in range(first, stop):
        if job.itemsize == sizeof(double):
            convert_row(job, i, <const double*>job.source.values + job.source.start[i])
        elif job.itemsize == sizeof(float):
            convert_row(job, i, <const float*>job.source.values + job.source.start[i])
        else:
            convert_row(job, i, <const uint8_t*>job.source.values + job.source.start[i])
    return 0


cdef void convert_row(const Conversion* job, Py_ssize_t i, const stored* row) noexcept nogil:
    cdef const double* origin = job.origin
    cdef index* features = job.features
    cdef void* values = job.values
    cdef int64_t f = 0, k = 0, end, width = job.source.n_features
    if job.what == ROUND:
        for f in range(width):
            (<float*>values)[i * width + f] = <float>(row[f] - origin[f])
    elif job.what == COUNT_NONZEROS:
        for f in range(width):
            k += row[f] != origin[f]
        job.bounds[i + 1] = k
    else:
        k, end = job.bounds[i], job.bounds[i + 1]
        while k < end:
            # A zero is written too, and then overwritten, which spares a branch.
            (<double*>values)[k] = row[f] - origin[f]
            features[k] = f
            k += row[f] != origin[f]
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
