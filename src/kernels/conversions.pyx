"""Copy points into the forms that suit the vector loops."""

from libc.float cimport FLT_EPSILON
from libc.stdint cimport INT16_MAX, INT32_MAX, int16_t, int64_t, uint8_t

from ..runtime.buffer cimport data_of
from ..runtime.costs cimport row_product_cost
from ..runtime.platform cimport atomic_add, atomic_read
from ..runtime.thread_pool cimport ThreadPool, Worker, parallel_for
from ..simd.loops cimport Rows, index, loops_for
from .points cimport Points, stored

import numpy as np


cdef enum Pass:
    ROUND, COUNT_SPACINGS, COUNT_NONZEROS, COPY_NONZEROS


cdef struct Conversion:
    Pass what
    const Rows* source  # These points are dense.
    Py_ssize_t itemsize
    const double* origin
    int64_t* bounds
    index* features
    void* values
    double spacing
    Py_ssize_t* n_misfits  # This is atomic. So many rows were found to lie off the grid.


def to_float32(Points dense, const double[::1] origin, ThreadPool pool):
    """Return `dense - origin` in float32."""
    cdef Py_ssize_t width = dense.n_features
    values = np.empty(dense.count * width, np.float32)
    cdef float[::1] view = values
    cdef Conversion job = conversion_of(ROUND, dense, origin)
    job.values = <void*>data_of(view)
    convert(job, dense, pool)
    return adjacent_rows(values, width, 0)


def to_int16(Points dense, const double[::1] origin, double spacing, ThreadPool pool):
    """Return `dense - origin` in multiples of `spacing`, if that is faster than float32 and as accurate, or None."""
    if not loops_for(sizeof(float)).has_int16_products:
        return None
    cdef Py_ssize_t n_pairs = (dense.n_features + 1) // 2
    cdef index[::1] pairs = np.empty(dense.count * n_pairs, np.int32)
    cdef Py_ssize_t n_misfits = 0
    cdef Conversion job = conversion_of(COUNT_SPACINGS, dense, origin)
    job.values, job.spacing, job.n_misfits = <void*>data_of(pairs), spacing, &n_misfits
    convert(job, dense, pool)
    return None if n_misfits else adjacent_rows(pairs.base, n_pairs, spacing)


cdef Points adjacent_rows(values, Py_ssize_t width, double spacing):
    start = np.arange(0, len(values), width, np.int64)
    return Points(values, None, start, start + width, width, spacing=spacing)


def to_sparse(Points dense, const double[::1] origin, ThreadPool pool):
    """Return the float64 values, the features and the row bounds of `dense - origin` without its zeros."""
    cdef int64_t[::1] bounds = np.zeros(dense.count + 1, np.int64)
    cdef Conversion job = conversion_of(COUNT_NONZEROS, dense, origin)
    job.bounds = &bounds[0]
    convert(job, dense, pool)
    np.cumsum(bounds.base, out=bounds.base)
    cdef double[::1] values = np.empty(bounds[dense.count])
    cdef index[::1] features = np.empty(bounds[dense.count], np.int32)
    job.what, job.values, job.features = COPY_NONZEROS, <void*>data_of(values), <index*>data_of(features)
    convert(job, dense, pool)
    return values.base, features.base, bounds.base


cdef Conversion conversion_of(Pass what, Points dense, const double[::1] origin) noexcept:
    return Conversion(what, &dense.rows, dense.itemsize, &origin[0], NULL, NULL, NULL, 0, NULL)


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
    elif job.what == COUNT_SPACINGS:
        if not (atomic_read(job.n_misfits) or count_spacings(job, row, <int16_t*>values + i * (width + width % 2))):
            atomic_add(job.n_misfits, 1)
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


cdef bint count_spacings(const Conversion* job, const stored* row, int16_t* out) noexcept nogil:
    """Return whether the counts are as accurate as float32, and so small that their products add up in int32."""
    cdef const double* origin = job.origin
    cdef double exact, error = 0, inverse = 1 / job.spacing
    cdef int64_t norm = 0
    cdef Py_ssize_t f, width = job.source.n_features
    out[width + width % 2 - 1] = 0
    for f in range(width):
        exact = (row[f] - origin[f]) * inverse
        out[f] = <int16_t>(<int>(min(max(exact, -INT16_MAX), INT16_MAX) + INT16_MAX + 0.5) - INT16_MAX)
        error += (exact - out[f]) ** 2
        norm += out[f] * out[f]
    return norm <= INT32_MAX and error <= (2 * FLT_EPSILON) ** 2 * norm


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
