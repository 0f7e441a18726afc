from libc.math cimport isfinite
from libc.string cimport memset

from .buffer cimport pieces, reserve, round_up
from .kernel cimport Kernel, checked, scratch_tile
from .simd cimport PADDING, ROWS_AT_ONCE, Panel
from .team cimport TILE_SUMS, Member, Team, parallel, poll

import numpy as np


cdef enum:
    CHUNK = 2 * ROWS_AT_ONCE
    LARGEST_SUMS = 4 << 20  # bytes of decision values that a thread holds at once

LONGEST_SUM = CHUNK  # terms that are added in the kernel's own precision

cdef double TERM_COST = 0.05  # of one coefficient, for one query


cdef class Readout:
    cdef int read(self, double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        raise NotImplementedError


cdef class Expansion:
    """Sums of coefficient * K(vector, query), plus intercepts.

    The `vectors`, which are rows of a kernel, come in classes of the given `sizes`. Row j of
    `coefficients` holds, for the vectors of class c, their part in function `functions[c, j]`.
    """

    def __init__(self, vectors, const double[:, :] coefficients, sizes, const index[:, ::1] functions, intercept):
        cdef const int64_t[::1] ends = np.cumsum(sizes, dtype=np.int64)
        self.vectors, self.intercept = vectors, intercept
        self.n_vectors, self.n_functions = len(vectors), len(intercept)
        if (
            min(sizes) < 0
            or not ends[len(ends) - 1] == self.n_vectors == coefficients.shape[1]
            or (functions.shape[0], functions.shape[1]) != (len(ends), coefficients.shape[0])
            or not 0 <= functions.base.min() <= functions.base.max() < self.n_functions
        ):
            raise ValueError("The model's arrays do not fit together.")

        cdef Py_ssize_t n_terms = np.count_nonzero(np.asarray(coefficients) != 0)
        cdef Py_ssize_t n_chunks = pieces(self.n_vectors, CHUNK)
        cdef Py_ssize_t most_runs = min(n_terms, (n_chunks + len(ends)) * coefficients.shape[0])
        self.first_run, self.first_term = np.zeros(n_chunks + 1, np.int64), np.zeros(most_runs + 1, np.int64)
        self.function, self.place = np.empty(most_runs, np.int32), np.empty(n_terms + 1, np.int32)
        self.coefficient = np.empty(n_terms + 1)
        cdef index* places = &self.place[0]
        cdef double* values = &self.coefficient[0]
        cdef Py_ssize_t first = 0, stop, j, v, c = 0, run = 0, term = 0
        while first < self.n_vectors:
            while ends[c] <= first:
                c += 1
            stop = min(ends[c], round_up(first + 1, CHUNK))
            for j in range(coefficients.shape[0]):
                for v in range(first, stop):
                    places[term], values[term] = v - first // CHUNK * CHUNK, coefficients[j, v]
                    term += coefficients[j, v] != 0  # a zero is overwritten: no branch
                if term > self.first_term[run]:
                    self.function[run], self.first_term[run + 1] = functions[c, j], term
                    run += 1
            self.first_run[first // CHUNK + 1], first = run, stop

    def evaluate(self, Kernel kernel, queries, Readout readout, Team team):
        """Read out the functions at these columns of the kernel. Each kernel value is computed once."""
        cdef const index[::1] columns = checked(queries, kernel.n_columns, False)
        checked(self.vectors, kernel.n_rows, False)
        if (readout.n_queries, readout.n_functions) != (len(columns), self.n_functions):
            raise ValueError("The model's arrays do not fit together.")
        cdef Py_ssize_t width = round_up(1 + LARGEST_SUMS // (sizeof(double) * self.n_functions), PADDING)
        width = min(width, kernel.tile_columns, round_up(1 + len(columns) // 4, kernel.loops.panel_width))
        cdef Job job = Job(<void*>self, <void*>kernel, <void*>readout, &columns[0], len(columns), width)
        cdef double cost = kernel.cost * (self.n_vectors + CHUNK) + TERM_COST * len(self.place) + self.n_functions
        cost += readout.cost
        with nogil:
            parallel(&team.leader, evaluate_tiles, &job, pieces(job.n_columns, width), width * cost)
        return readout.result


cdef struct Job:
    void* expansion
    void* kernel
    void* readout
    const index* columns
    Py_ssize_t n_columns, width


cdef int evaluate_tiles(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t tile, left, count, stride
    cdef double* sums
    for tile in range(first, stop):
        left = tile * job.width
        count = min(job.width, job.n_columns - left)
        stride = round_up(count, (<Kernel>job.kernel).loops.lanes)
        sums = sum_tile(<Expansion>job.expansion, <Kernel>job.kernel, me, job.columns + left, count, stride)
        (<Readout>job.readout).read(sums, stride, left, count)
    return 0


cdef double* sum_tile(
    Expansion terms, Kernel kernel, Member* me, const index* columns, Py_ssize_t count, Py_ssize_t stride
) except NULL nogil:
    cdef size_t size = terms.n_functions * stride * sizeof(double)
    cdef double* sums = <double*>memset(reserve(&me.scratch[<int>TILE_SUMS], size), 0, size)
    cdef Py_ssize_t height = round_up(kernel.tile_rows, CHUNK), chunk, top, run, first, k, c
    cdef void** rows = scratch_tile(me, kernel, min(height, terms.n_vectors), count)
    cdef bint finite = True
    cdef Panel panel

    kernel.open(me, columns, count, &panel)
    for chunk in range(pieces(terms.n_vectors, CHUNK)):
        top = chunk * CHUNK
        if top % height == 0:
            kernel.fill(&terms.vectors[top], min(height, terms.n_vectors - top), &panel, rows)
        if chunk % 32 == 0:
            poll(me)
        for run in range(terms.first_run[chunk], terms.first_run[chunk + 1]):
            first = terms.first_term[run]
            kernel.loops.accumulate(
                rows + top % height, &terms.place[first], &terms.coefficient[first],
                terms.first_term[run + 1] - first, count, sums + terms.function[run] * stride,
            )
    kernel.close(&panel)
    for k in range(terms.n_functions):
        for c in range(count):
            sums[k * stride + c] += terms.intercept[k]
            finite &= isfinite(sums[k * stride + c]) != 0
    if not finite:
        with gil:
            raise ValueError("The decision values are not finite: the kernel overflows on X.")
    return sums
