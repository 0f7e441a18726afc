"""Evaluate many decision functions that share their support vectors. Each kernel value is computed once."""

from libc.math cimport isfinite
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..kernels.kernel cimport Kernel, checked_indices, scratch_tile
from ..runtime.buffer cimport ceil_div, reserve, round_up
from ..runtime.costs cimport memory_cost, scalar_cost
from ..runtime.thread_pool cimport TILE_SUMS, ThreadPool, Worker, check_interrupt, parallel_for
from ..simd.loops cimport PADDING, ROWS_AT_ONCE, Panel, index
from .pairs cimport Coefficients, add_by_function, function_of
from .readouts cimport Readout

import numpy as np

from .pairs import check_layout


cdef enum:
    CHUNK = 2 * ROWS_AT_ONCE  # The terms of so many support vectors are added in the kernel's own precision.
    TILE_BYTES = 4 << 20  # A worker holds about so many bytes of decision values, if its vectors allow that.
    SCRATCH_BYTES = 128 << 20  # All workers together hold no more than this, unless one alone needs more.


cdef class Expansion:
    """Sums of coefficient * K(vector, query), plus intercepts. The `vectors` are rows of a kernel."""

    cdef readonly Py_ssize_t n_vectors, n_functions
    cdef const index[::1] vectors
    cdef const double[::1] intercept

    def evaluate(self, Kernel kernel, queries, Readout readout, ThreadPool pool):
        """Read out the functions at these columns of the kernel."""
        cdef const index[::1] columns = checked_indices(queries, kernel.n_columns, False)
        checked_indices(self.vectors, kernel.n_rows, False)
        if (readout.n_queries, readout.n_functions) != (len(columns), self.n_functions):
            raise ValueError("The model's arrays do not fit together.")
        cdef Py_ssize_t width = self.tile_width(kernel, len(columns))
        cdef Job job = Job(<void*>self, <void*>kernel, <void*>readout, &columns[0], len(columns), width)
        cdef double cost = kernel.value_cost * (self.n_vectors + CHUNK) + self.cost(kernel) + readout.cost
        cdef double scratch = self.n_functions * width * sizeof(double) + readout.scratch_bytes
        with nogil:
            parallel_for(
                &pool.caller, evaluate_tiles, &job, ceil_div(job.n_columns, width), width * cost,
                1 + <Py_ssize_t>(<double>SCRATCH_BYTES / scratch),
            )
        return readout.result

    cdef Py_ssize_t tile_width(self, Kernel kernel, Py_ssize_t n_queries) noexcept:
        """Return how many queries are evaluated together."""
        return 1

    cdef double cost(self, Kernel kernel) noexcept:
        """Return the cost of one query, without its kernel values."""
        return 0

    cdef double* sum_terms(
        self, Kernel kernel, Worker* worker, const Panel* panel, Py_ssize_t* stride
    ) except NULL nogil:
        """Return the sums without their intercepts, as a line of `stride` values for each function."""
        with gil:
            raise NotImplementedError


cdef struct Job:
    void* expansion
    void* kernel
    void* readout
    const index* columns
    Py_ssize_t n_columns, width


cdef int evaluate_tiles(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Job* job = <Job*>context
    for tile in range(first, stop):
        evaluate_tile(<Expansion>job.expansion, <Kernel>job.kernel, worker, job, tile * job.width)
    return 0


cdef int evaluate_tile(Expansion terms, Kernel kernel, Worker* worker, const Job* job, Py_ssize_t left) except -1 nogil:
    cdef Py_ssize_t k, c, stride = 0, count = min(job.width, job.n_columns - left)
    cdef bint is_finite = True
    cdef Panel panel
    kernel.open(worker, job.columns + left, count, &panel)
    cdef double* sums = terms.sum_terms(kernel, worker, &panel, &stride)
    kernel.close(&panel)
    for k in range(terms.n_functions):
        for c in range(count):
            sums[k * stride + c] += terms.intercept[k]
            is_finite &= isfinite(sums[k * stride + c]) != 0
    if not is_finite:
        raise ValueError("The decision values are not finite: the kernel overflows on X.")
    return (<Readout>job.readout).read(worker, sums, stride, left, count)


cdef double* zeroed_sums(Worker* worker, Py_ssize_t count) except NULL nogil:
    cdef size_t size = count * sizeof(double)
    return <double*>memset(reserve(&worker.scratch[<int>TILE_SUMS], size), 0, size)


cdef class TiledExpansion(Expansion):
    """Has a query in each vector lane, and skips the coefficients that are zero.

    The vectors come in classes of the given `sizes`, and `coefficients` has the one-vs-one layout of pairs.pxd.
    Without `sizes`, each vector is a function of its own, with one coefficient.
    """

    # The nonzero coefficients lie in runs. A run has those of one function among one chunk of support vectors.
    cdef int64_t[::1] first_run, first_term
    cdef index[::1] function, place
    cdef double[::1] coefficient

    def __init__(self, vectors, const double[:, ::1] coefficients, sizes, intercept):
        self.vectors, self.n_vectors = vectors, len(vectors)
        self.intercept, self.n_functions = intercept, len(intercept)
        cdef bint by_pair = sizes is not None
        cdef const int64_t[::1] ends = check_layout(coefficients, sizes) if by_pair else np.arange(1, len(vectors) + 1)
        cdef Py_ssize_t n_classes = len(ends), n_columns = coefficients.shape[1]
        n_functions = max(1, n_classes * (n_classes - 1) // 2) if by_pair else n_classes * n_columns
        if (coefficients.shape[0], n_functions) != (self.n_vectors, self.n_functions):
            raise ValueError("The model's arrays do not fit together.")

        cdef Py_ssize_t n_terms = np.count_nonzero(np.asarray(coefficients) != 0)
        cdef Py_ssize_t n_chunks = ceil_div(self.n_vectors, CHUNK)
        cdef Py_ssize_t most_runs = min(n_terms, (n_chunks + n_classes) * n_columns)
        self.first_run = np.zeros(n_chunks + 1, np.int64)
        self.first_term = np.zeros(most_runs + 1, np.int64)
        self.function = np.empty(most_runs, np.int32)
        self.place = np.empty(n_terms + 1, np.int32)
        self.coefficient = np.empty(n_terms + 1)
        cdef index* places = &self.place[0]
        cdef double* values = &self.coefficient[0]
        cdef Py_ssize_t first = 0, stop, column, v, own = 0, run = 0, term = 0
        while first < self.n_vectors:
            while ends[own] <= first:
                own += 1
            stop = min(ends[own], round_up(first + 1, CHUNK))
            for column in range(n_columns):
                for v in range(first, stop):
                    # A zero is written too, and then overwritten, which spares a branch.
                    places[term] = v - first // CHUNK * CHUNK
                    values[term] = coefficients[v, column]
                    term += coefficients[v, column] != 0
                if term > self.first_term[run]:
                    self.function[run] = function_of(own, column, n_classes) if by_pair else own
                    self.first_term[run + 1] = term
                    run += 1
            self.first_run[first // CHUNK + 1] = run
            first = stop

    cdef Py_ssize_t tile_width(self, Kernel kernel, Py_ssize_t n_queries) noexcept:
        cdef Py_ssize_t width = round_up(1 + TILE_BYTES // (sizeof(double) * self.n_functions), PADDING)
        return min(width, kernel.tile_columns, round_up(1 + n_queries // 4, kernel.loops.panel_width))

    cdef double cost(self, Kernel kernel) noexcept:
        return 2.0 * len(self.place) / kernel.loops.lanes + scalar_cost(4 * self.n_functions)

    cdef double* sum_terms(
        self, Kernel kernel, Worker* worker, const Panel* panel, Py_ssize_t* stride
    ) except NULL nogil:
        stride[0] = round_up(panel.count, kernel.loops.lanes)
        cdef double* sums = zeroed_sums(worker, self.n_functions * stride[0])
        cdef Py_ssize_t height = round_up(kernel.tile_rows, CHUNK), chunk, top, run, first
        cdef void** rows = scratch_tile(worker, kernel, min(height, self.n_vectors), panel.count)
        for chunk in range(ceil_div(self.n_vectors, CHUNK)):
            top = chunk * CHUNK
            if top % height == 0:
                kernel.fill(&self.vectors[top], min(height, self.n_vectors - top), panel, rows)
            if chunk % 32 == 0:
                check_interrupt(worker)
            for run in range(self.first_run[chunk], self.first_run[chunk + 1]):
                first = self.first_term[run]
                kernel.loops.accumulate(
                    rows + top % height, &self.place[first], &self.coefficient[first],
                    self.first_term[run + 1] - first, panel.count, sums + self.function[run] * stride[0],
                )
        return sums


cdef class QueryExpansion(Expansion):
    """Takes one query at a time, and reads the coefficients where they lie. It needs a float64 kernel.

    That suits so many classes that a tile of decision values, or a copy of the coefficients, would be too large.
    """

    cdef const double[:, ::1] coefficients
    cdef const int64_t[::1] ends

    def __init__(self, vectors, const double[:, ::1] coefficients, sizes, intercept):
        self.vectors, self.n_vectors = vectors, len(vectors)
        self.intercept, self.n_functions = intercept, len(intercept)
        self.coefficients = coefficients
        self.ends = check_layout(coefficients, sizes)
        if (coefficients.shape[0], max(1, len(sizes) * (len(sizes) - 1) // 2)) != (self.n_vectors, self.n_functions):
            raise ValueError("The model's arrays do not fit together.")

    cdef double cost(self, Kernel kernel) noexcept:
        return memory_cost(self.coefficients.size * sizeof(double)) + scalar_cost(16 * self.n_functions)

    cdef double* sum_terms(
        self, Kernel kernel, Worker* worker, const Panel* panel, Py_ssize_t* stride
    ) except NULL nogil:
        cdef Py_ssize_t n_columns = self.coefficients.shape[1], top = 0, height, r
        cdef double* sums = zeroed_sums(worker, self.n_functions + self.n_vectors + n_columns)
        cdef double* values = sums + self.n_functions
        cdef void** rows = scratch_tile(worker, kernel, kernel.tile_rows, 1)
        stride[0] = 1
        if self.n_vectors == 0:
            return sums
        while top < self.n_vectors:
            height = min(kernel.tile_rows, self.n_vectors - top)
            kernel.fill(&self.vectors[top], height, panel, rows)
            for r in range(height):
                values[top + r] = (<double*>rows[r])[0]
            top += height
        check_interrupt(worker)
        cdef Coefficients table = Coefficients(&self.coefficients[0, 0], n_columns, self.ends.shape[0], &self.ends[0])
        add_by_function(table, values, sums, values + self.n_vectors)
        return sums
