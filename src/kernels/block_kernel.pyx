"""A kernel that keeps the block of each class with itself, because every pair with that class needs it.

If it `is_whole`, each block runs on through all later classes. That is the upper triangle, so no value is
computed again.
"""

from ..runtime.buffer cimport reserve, round_up
from ..runtime.platform cimport prefetch
from ..runtime.thread_pool cimport PANEL_VALUES, ThreadPool, Worker, check_interrupt, parallel_for
from ..simd.loops cimport PADDING, Matrix, Panel, index
from .kernel cimport Kernel, KernelWrapper, Request, clear_padding

import numpy as np

ctypedef fused real:
    float
    double


cdef enum:
    ROWS_AHEAD = 4  # The stored rows lie far apart, so the processor is told of them this early.


cdef class BlockKernel(KernelWrapper):
    """The `source` must be symmetric, with its rows grouped into classes of these `sizes`."""

    cdef const index[::1] label, first, every_row
    cdef const Py_ssize_t[::1] offset
    cdef unsigned char[::1] blocks
    cdef bint is_whole

    def __init__(self, Kernel source, sizes, bint is_whole, ThreadPool pool):
        super().__init__(source)
        self.is_whole = is_whole
        self.label = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
        self.first = np.append(0, sizes.cumsum()).astype(np.int32)
        self.every_row = np.arange(source.n_rows, dtype=np.int32)
        self.offset = np.append(0, block_bytes(source, sizes, is_whole).cumsum()).astype(np.intp)
        self.blocks = np.empty(self.offset[len(sizes)], np.uint8)
        cdef Py_ssize_t n_classes = len(sizes), mean_size = source.n_rows // n_classes
        with nogil:
            parallel_for(&pool.caller, fill_blocks, <void*>self, n_classes, source.apply_cost(mean_size, self.width(0)))

    @property
    def nbytes(self):
        return len(self.blocks)

    cdef Py_ssize_t width(self, index own) noexcept nogil:
        return (self.n_rows if self.is_whole else self.first[own + 1]) - self.first[own]

    cdef Matrix block(self, index own) noexcept nogil:
        return Matrix(&self.blocks[self.offset[own]], round_up(self.width(own), PADDING))

    cdef char* stored_row(self, index row) noexcept nogil:
        """Return a row, to be indexed by column. It has no values left of its class's block."""
        cdef Matrix block = self.block(self.label[row])
        cdef index first = self.first[self.label[row]]
        return <char*>block.values + ((row - first) * block.stride - first) * self.loops.itemsize

    cdef int open(self, Worker* worker, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil:
        if not self.is_whole:
            return self.source.open(worker, columns, count, panel)
        panel.values = reserve(&worker.scratch[<int>PANEL_VALUES], count * sizeof(char*))
        for c in range(count):
            (<char**>panel.values)[c] = self.stored_row(columns[c])
        return Kernel.open(self, worker, columns, count, panel)

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        if not self.is_whole:
            return self.source.fill(rows, count, panel, out)
        cdef Py_ssize_t r
        for r in range(count):
            if r + ROWS_AHEAD < count:
                self.prefetch_span(rows[r + ROWS_AHEAD], panel.members, panel.count)
            if self.loops.itemsize == sizeof(float):
                copy_row(<float*>self.stored_row(rows[r]), rows[r], panel, <float*>out[r])
            else:
                copy_row(<double*>self.stored_row(rows[r]), rows[r], panel, <double*>out[r])
            clear_padding(self, out[r], panel.count)
        return 0

    cdef void close(self, Panel* panel) noexcept nogil:
        if not self.is_whole:
            self.source.close(panel)

    cdef int serve(self, Worker* worker, Request request) except -1 nogil:
        """The upper triangle of two classes is their two blocks, and one rectangle from the source."""
        cdef const index* rows = request.rows
        cdef Py_ssize_t r, split = 0, size = request.n_rows
        while request.upper and split < size and self.label[rows[split]] == self.label[rows[0]]:
            split += 1
        # The rectangle starts in the middle of a vector, so it needs one to spare at its end.
        cdef bint has_room = request.stride >= size + PADDING
        if not (0 < split < size and has_room and self.label[rows[split]] == self.label[rows[size - 1]]):
            return Kernel.serve(self, worker, request)
        cdef char* out = <char*>request.out
        cdef Py_ssize_t itemsize = self.loops.itemsize, stride = request.stride
        cdef Py_ssize_t stop
        cdef void* stored
        if not self.is_whole:
            self.source.submatrix(worker, rows, split, rows + split, size - split, out + split * itemsize, stride)
        for r in range(size):
            if r + ROWS_AHEAD < split and self.is_whole:
                self.prefetch_span(rows[r + ROWS_AHEAD], rows + split, size - split)
            stored, stop = <void*>self.stored_row(rows[r]), split if r < split and not self.is_whole else size
            self.loops.gather(&stored, 1, rows + r, 0, stop - r, out + r * (stride + 1) * itemsize, 0)
            clear_padding(self, out + r * stride * itemsize, size)
        return check_interrupt(worker)

    cdef void prefetch_span(self, index row, const index* columns, Py_ssize_t count) noexcept nogil:
        cdef char* stored = self.stored_row(row)
        cdef index column = max(row, columns[0])
        while column < columns[count - 1] + PADDING and column < columns[0] + PADDING * count:
            prefetch(stored + column * self.loops.itemsize)
            column += PADDING


cdef inline void copy_row(const real* stored, index row, const Panel* panel, real* out) noexcept nogil:
    """Left of the diagonal, a value comes from its column's stored row."""
    cdef const index* columns = panel.members
    cdef const real** transposed = <const real**>panel.values
    for c in range(panel.count):
        out[c] = transposed[c][row] if columns[c] < row else stored[columns[c]]


def block_bytes(Kernel kernel, sizes, bint is_whole):
    widths = sizes[::-1].cumsum()[::-1] if is_whole else sizes
    return sizes * (widths + -widths % PADDING) * kernel.loops.itemsize


cdef int fill_blocks(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    for own in range(first, stop):
        fill_block(<BlockKernel>context, worker, own)
    return 0


cdef int fill_block(BlockKernel kernel, Worker* worker, index own) except -1 nogil:
    cdef Py_ssize_t size = kernel.first[own + 1] - kernel.first[own]
    if size == 0:
        return 0
    cdef const index* rows = &kernel.every_row[kernel.first[own]]
    cdef Matrix block = kernel.block(own)
    return kernel.source.submatrix(worker, rows, size, rows, kernel.width(own), block.values, block.stride)
