"""The user's own kernels, as sources of values: a matrix, or a Python function."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..runtime.buffer cimport ceil_div
from ..runtime.costs cimport callable_value_cost, gather_cost, memory_cost
from ..runtime.thread_pool cimport ThreadPool, Worker, parallel_for
from ..simd.loops cimport PADDING, ROWS_AT_ONCE, Asymmetry, Matrix, Panel, index, loops_for
from .kernel cimport ROWS_IN_A_RUN, Kernel, clear_padding

import numpy as np


cdef enum:
    LONG_TILE = 2048  # So many columns let the processor fetch ahead, or repay a call.
    BAND = 16 * PADDING  # One task compares so many rows with their transpose, which it reads in runs of that length.


cdef class MatrixKernel(Kernel):
    """K[r, c] = values[row_offsets[r] + column_offsets[c]], which serves any order or transpose."""

    cdef const double[::1] entries
    cdef const int64_t[::1] row_offsets, column_offsets

    def __init__(self, const double[::1] values, row_offsets, column_offsets, magnitude=None, is_symmetric=False):
        if len(row_offsets) and len(column_offsets):
            least = min(row_offsets.min(), column_offsets.min())
            if least < 0 or row_offsets.max() + column_offsets.max() >= len(values):
                raise ValueError("An index lies outside the precomputed kernel.")
        self.entries = values
        self.row_offsets, self.column_offsets = row_offsets, column_offsets
        self.n_rows, self.n_columns = len(row_offsets), len(column_offsets)
        self.tile_rows, self.tile_columns = ROWS_AT_ONCE, LONG_TILE
        self.loops = loops_for(sizeof(double))
        self.value_cost = gather_cost(1)
        self.magnitude = magnitude
        self.is_symmetric = is_symmetric

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        cdef const double* row
        cdef int64_t offsets[LONG_TILE]
        cdef Py_ssize_t r, c
        cdef bint adjacent = True
        for c in range(panel.count):
            offsets[c] = self.column_offsets[panel.members[c]]
            adjacent &= offsets[c] == offsets[0] + c
        for r in range(count):
            row = &self.entries[self.row_offsets[rows[r]]]
            if adjacent:
                memcpy(out[r], row + offsets[0], panel.count * sizeof(double))
            else:
                for c in range(panel.count):
                    (<double*>out[r])[c] = row[offsets[c]]
            clear_padding(self, out[r], panel.count)
        return 0


cdef class FunctionKernel(Kernel):
    """K[rows][:, columns] = function(rows, columns), in tiles that are large enough to repay the call."""

    cdef object function

    def __init__(self, function, Py_ssize_t n_rows, Py_ssize_t n_columns, magnitude=None, is_symmetric=False):
        self.function = function
        self.n_rows, self.n_columns = n_rows, n_columns
        self.tile_rows, self.tile_columns = ROWS_IN_A_RUN, LONG_TILE
        self.loops = loops_for(sizeof(double))
        self.value_cost = callable_value_cost()
        self.magnitude = magnitude
        self.is_symmetric = is_symmetric

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        with gil:
            return self.call(rows, count, panel, out)

    cdef int call(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1:
        cdef const double[:, ::1] tile = np.ascontiguousarray(
            self.function(np.array(<index[:count]><index*>rows), np.array(<index[:panel.count]><index*>panel.members))
        )
        if tile.shape[0] != count or tile.shape[1] != panel.count:
            raise ValueError("The kernel function returned a matrix of the wrong shape.")
        for r in range(count):
            memcpy(out[r], &tile[r, 0], panel.count * sizeof(double))
            clear_padding(self, out[r], panel.count)
        return 0


cdef struct Comparison:
    Matrix matrix
    Asymmetry* found


def asymmetry(const double[:, ::1] matrix, ThreadPool pool):
    """Return max |K - K'| / max |K| of a square matrix. It is not finite if an entry is not."""
    cdef Py_ssize_t size = matrix.shape[0]
    if matrix.shape[1] != size:
        raise ValueError("The matrix must be square.")
    cdef double[:, ::1] found = np.zeros((ceil_div(size, BAND), 2))
    cdef Comparison job = Comparison(Matrix(<void*>&matrix[0, 0], size), <Asymmetry*>&found[0, 0])
    with nogil:
        parallel_for(&pool.caller, compare_bands, &job, found.shape[0], memory_cost(BAND * size * sizeof(double)))
    largest_entry, largest_difference = found.base.max(axis=0).tolist()
    return largest_difference / largest_entry if largest_entry else largest_difference


cdef int compare_bands(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Comparison* job = <Comparison*>context
    cdef Py_ssize_t band, top, size = job.matrix.stride
    for band in range(first, stop):
        top = (ceil_div(size, BAND) - 1 - band) * BAND  # The longest bands come first.
        job.found[band] = loops_for(sizeof(double)).asymmetry(job.matrix, top, min(top + BAND, size))
    return 0
