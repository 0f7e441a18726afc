from libc.string cimport memset

from ..linalg.products cimport multiply, multiply_transposed
from ..runtime.buffer cimport ceil_div, data_of, reserve
from ..runtime.costs cimport row_product_cost
from ..runtime.thread_pool cimport PANEL_VALUES, TILE_POINTERS, TILE_VALUES, ThreadPool, parallel_for
from ..simd.loops cimport FUNCTIONS_AT_ONCE, loops_for, takes_lanes

import numpy as np


cdef enum:
    CHUNK = 48  # So many rows stay in the processor's cache while all functions pass over them.


cdef class DesignMatrix:
    """Row i is `values[start[i]:stop[i]]`. Sparse rows have `features` in any order, which must be in range."""

    def __init__(self, values, features, start, stop, Py_ssize_t n_features, double constant):
        cdef const unsigned char[::1] value_bytes = values.view(np.uint8), feature_bytes
        cdef const int64_t[::1] starts = start, stops = stop
        cdef Rows points = Rows(
            data_of(value_bytes), NULL, data_of(starts), NULL, data_of(stops), NULL, n_features, 0, False, 0
        )
        cdef Py_ssize_t i, n_values = 0, count = starts.shape[0]
        if features is not None:
            feature_bytes = features.view(np.uint8)
            points.features = <const index*>data_of(feature_bytes)
            points.has_long_features = features.itemsize == sizeof(int64_t)
        for i in range(count):
            n_values += stops[i] - starts[i]
        self.arrays = values, features, start, stop
        self.x = Design(loops_for(values.itemsize), points, count, n_features + 1, constant, n_values / max(1.0, count))

    def squared_norms(self, ThreadPool pool):
        cdef double[::1] norms = np.empty(self.x.count)
        with nogil:
            measure_rows(&pool.caller, &self.x, <double*>data_of(norms))
        return norms.base

    def evaluate(self, const double[:, :] weights, const double[::1] intercepts, ThreadPool pool):
        """Return X @ weights.T + intercepts, without the last column."""
        cdef Py_ssize_t k, count = weights.shape[0]
        cdef Py_ssize_t step = weights.strides[1] // <Py_ssize_t>sizeof(double)
        cdef const double* lines = &weights[0, 0] if weights.strides[0] == sizeof(double) else NULL
        cdef double[:, ::1] values = np.empty((self.x.count, count))
        cdef double** pointers = <double**>reserve(&pool.caller.scratch[<int>TILE_POINTERS], 2 * count * sizeof(void*))
        with nogil:
            for k in range(count):
                pointers[k] = <double*>&weights[k, 0]
                pointers[count + k] = &values[0, k]
            evaluate(&pool.caller, &self.x, Functions(
                count, <const double**>pointers, &intercepts[0], pointers + count, step, count, lines, step
            ))
        return values.base


cdef void clear_row(const Design* x, index row, double* w) noexcept nogil:
    if x.points.features:
        for entry in range(x.points.start[row], x.points.stop[row]):
            w[feature_of(&x.points, entry)] = 0
    else:
        memset(w, 0, x.width * sizeof(double))
    w[x.width - 1] = 0


cdef struct Measuring:
    const Design* x
    double* norms
    Py_ssize_t part_size


cdef int measure_rows(Worker* worker, const Design* x, double* norms) except -1 nogil:
    """Each part of the rows clears a vector of its own, so it must have several times as many values as that."""
    cdef Measuring job = Measuring(x, norms, CHUNK + <Py_ssize_t>(4 * x.width / (1 + x.mean_length)))
    cdef double cost = 3 * job.part_size * row_product_cost(x.mean_length)
    return parallel_for(worker, measure_parts, &job, ceil_div(x.count, job.part_size), cost)


cdef int measure_parts(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Measuring* job = <Measuring*>context
    cdef size_t size = job.x.width * sizeof(double)
    cdef double* row = <double*>memset(reserve(&worker.scratch[<int>TILE_VALUES], size), 0, size)
    cdef Py_ssize_t i
    for i in range(first * job.part_size, min(stop * job.part_size, job.x.count)):
        add_row(job.x, i, 1, row)
        job.norms[i] = row_times(job.x, i, row)
        clear_row(job.x, i, row)
    return 0


cdef int times(
    Worker* worker, const Design* x, const index* rows, Py_ssize_t count, const double* w, double* out
) except -1 nogil:
    cdef double intercept = x.constant * w[x.width - 1]
    multiply(worker, rows_of(x, rows, count), w, out)
    for r in range(count):
        out[r] += intercept
    return 0


cdef double* transposed_times(
    Worker* worker, const Design* x, const index* rows, Py_ssize_t count, const double* coefficients
) except NULL nogil:
    cdef double* product = multiply_transposed(worker, rows_of(x, rows, count), coefficients)
    cdef double total = 0
    for r in range(count):
        total += coefficients[r]
    product[x.width - 1] = x.constant * total
    return product


cdef struct Evaluation:
    const Design* x
    Functions functions


cdef int evaluate(Worker* worker, const Design* x, Functions functions) except -1 nogil:
    cdef Evaluation job = Evaluation(x, functions)
    if not takes_lanes(&x.points, &functions):
        return evaluate_all_rows(&job, worker)
    cdef double cost = x.count * row_product_cost(x.mean_length)
    return parallel_for(worker, evaluate_groups, &job, ceil_div(functions.count, FUNCTIONS_AT_ONCE), cost)


cdef int evaluate_groups(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    """Many rows repay a copy of a group's weights in which each feature has one cache line."""
    cdef Evaluation job
    cdef Functions* group = &job.functions
    cdef Py_ssize_t number, k
    for number in range(first, stop):
        job = (<Evaluation*>context)[0]
        k = number * FUNCTIONS_AT_ONCE
        group.count = min(group.count - k, <Py_ssize_t>FUNCTIONS_AT_ONCE)
        group.weights += k
        group.intercepts += k
        group.out += k
        if group.count > 1 and job.x.count * job.x.mean_length > 4 * job.x.width:
            group.lines = interleave(worker, group, job.x.points.n_features)
            group.line_step = FUNCTIONS_AT_ONCE
        elif group.lines:
            group.lines = group.lines + k if group.count == FUNCTIONS_AT_ONCE else NULL
        evaluate_all_rows(&job, worker)
    return 0


cdef double* interleave(Worker* worker, const Functions* functions, Py_ssize_t n_features) except NULL nogil:
    cdef size_t size = n_features * FUNCTIONS_AT_ONCE * sizeof(double)
    cdef double* lines = <double*>reserve(&worker.scratch[<int>PANEL_VALUES], size)
    cdef const double* weights[FUNCTIONS_AT_ONCE]
    cdef Py_ssize_t f, k
    for k in range(FUNCTIONS_AT_ONCE):
        weights[k] = functions.weights[min(k, functions.count - 1)]
    for f in range(n_features):
        for k in range(FUNCTIONS_AT_ONCE):
            lines[f * FUNCTIONS_AT_ONCE + k] = weights[k][f * functions.step]
    return lines


cdef int evaluate_all_rows(Evaluation* job, Worker* worker) except -1 nogil:
    cdef double cost = CHUNK * row_product_cost(job.x.mean_length) * (1 + job.functions.count // FUNCTIONS_AT_ONCE)
    return parallel_for(worker, evaluate_chunks, job, ceil_div(job.x.count, CHUNK), cost)


cdef int evaluate_chunks(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Design* x = (<Evaluation*>context).x
    cdef const Functions* functions = &(<Evaluation*>context).functions
    for chunk in range(first, stop):
        x.loops.evaluate_functions(&x.points, chunk * CHUNK, min((chunk + 1) * CHUNK, x.count), functions)
    return 0
