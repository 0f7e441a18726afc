"""An RBF kernel whose sums leave out the values that are far below their rounding.

The points are divided into cells in space. Each cell of columns meets only the rows near its bounding box.
A column's sum depends on its cell, but not on which other columns are asked for.
"""

from libc.math cimport log
from libc.string cimport memset

from ..runtime.buffer cimport Buffer, carve, carve_vector, ceil_div, release, reserve, vector_bytes
from ..runtime.costs cimport scalar_cost
from ..runtime.platform cimport larger
from ..runtime.thread_pool cimport TILE_SUMS, Worker, parallel_for
from ..simd.loops cimport index
from .kernel cimport Kernel, KernelWrapper, Request, compute_tile


cdef enum:
    CELLS_IN_GROUP = 16  # The rows are first tested against the box around so many adjacent cells.
    MOST_DIMENSIONS = 16

MOST_FEATURES = MOST_DIMENSIONS


def reach(Kernel kernel):
    """Return the gamma |x - z|^2 beyond which even a million values add up to less than independent roundings."""
    return -log(kernel.loops.epsilon / 1024)


cdef struct Terms:
    index* rows
    double* coefficients
    Py_ssize_t count


cdef struct Job:
    const Request* request
    const index* first  # The columns of cell c are places[first[c]:first[c + 1]] of the request's.
    const index* places


cdef class TruncatedKernel(KernelWrapper):
    """The `points` are the source's, times the root of gamma. A typical cell is near this `share` of them."""

    cdef const double[:, ::1] points, low, high
    cdef const index[::1] cell
    cdef double reach, share

    def __init__(self, Kernel source, points, cell, low, high, double share):
        super().__init__(source)
        if points.shape[1] > MOST_DIMENSIONS:
            raise ValueError("The points have too many features.")
        self.points, self.cell, self.low, self.high = points, cell, low, high
        self.reach, self.share = reach(source), share

    cdef double apply_cost(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
        cdef double tests = scalar_cost(4 * self.points.shape[1]) * n_rows * min(n_columns, self.low.shape[0])
        return self.share * (self.source.apply_cost(n_rows, n_columns) + tests) + scalar_cost(10 * n_columns)

    cdef int serve(self, Worker* worker, Request request) except -1 nogil:
        if not request.coefficients:
            return Kernel.serve(self, worker, request)
        cdef Py_ssize_t c, n_cells = self.low.shape[0], n_groups = ceil_div(n_cells, CELLS_IN_GROUP)
        cdef double cost = self.apply_cost(request.n_rows, request.n_columns)
        cdef Buffer buffer = Buffer(NULL, 0)
        cdef index* first = <index*>reserve(&buffer, (n_cells + 2 + request.n_columns) * sizeof(index))
        cdef index* places = first + n_cells + 2
        cdef Job job = Job(&request, first, places)
        memset(first, 0, (n_cells + 2) * sizeof(index))
        for c in range(request.n_columns):
            first[self.cell[request.columns[c]] + 2] += 1
        for c in range(n_cells):
            first[c + 2] += first[c + 1]
        for c in range(request.n_columns):
            places[first[self.cell[request.columns[c]] + 1]] = c
            first[self.cell[request.columns[c]] + 1] += 1
        try:
            parallel_for(worker, sum_groups, &job, n_groups, cost / n_groups)
        finally:
            release(&buffer)
        return 0

    cdef int sum_group(self, Worker* worker, const Job* job, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
        cdef const Request* request = job.request
        cdef char* memory = <char*>reserve(
            &worker.scratch[<int>TILE_SUMS], 4 * vector_bytes(request.n_rows) + 2 * vector_bytes(self.tile_columns)
        )
        cdef Terms every = Terms(<index*>request.rows, <double*>request.coefficients, request.n_rows)
        cdef Terms of_group = carve_terms(&memory, every.count), of_cell = carve_terms(&memory, every.count)
        cdef double* sums = carve_vector(&memory, self.tile_columns)
        cdef index* columns = <index*>memory
        cdef Request tile = Request(<void*>self, of_cell.rows, of_cell.coefficients, 0, columns, 0, sums, 0, 0, False)
        cdef Py_ssize_t cell, c, left, width
        self.keep_near(every, first, stop, &of_group)
        for cell in range(first, stop):
            left = job.first[cell]
            if left < job.first[cell + 1]:
                tile.n_rows = self.keep_near(of_group, cell, cell + 1, &of_cell)
            while left < job.first[cell + 1] and tile.n_rows:
                width = min(self.tile_columns, job.first[cell + 1] - left)
                for c in range(width):
                    columns[c] = request.columns[job.places[left + c]]
                memset(sums, 0, vector_bytes(width))
                compute_tile(self, worker, &tile, 0, width)
                for c in range(width):
                    (<double*>request.out)[job.places[left + c]] = sums[c]
                left += width
        return 0

    cdef Py_ssize_t keep_near(self, Terms terms, Py_ssize_t first, Py_ssize_t stop, Terms* out) noexcept nogil:
        """Keep the terms whose rows are within reach of the box around these cells, and return their number."""
        cdef double low[MOST_DIMENSIONS]
        cdef double high[MOST_DIMENSIONS]
        cdef const double* point
        cdef double distance
        cdef Py_ssize_t cell, f, k, count = 0, width = self.points.shape[1]
        for f in range(width):
            low[f], high[f] = self.low[first, f], self.high[first, f]
            for cell in range(first + 1, stop):
                low[f], high[f] = min(low[f], self.low[cell, f]), max(high[f], self.high[cell, f])
        for k in range(terms.count):
            point, distance = &self.points[terms.rows[k], 0], 0
            for f in range(width):
                distance += larger(larger(low[f] - point[f], point[f] - high[f]), 0) ** 2
            out.rows[count], out.coefficients[count] = terms.rows[k], terms.coefficients[k]
            count += distance < self.reach
        out.count = count
        return count


cdef inline Terms carve_terms(char** memory, Py_ssize_t count) noexcept nogil:
    cdef index* rows = <index*>carve(memory, count * sizeof(index))
    return Terms(rows, carve_vector(memory, count), 0)


cdef int sum_groups(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t group, top, bottom
    for group in range(first, stop):
        top = group * CELLS_IN_GROUP
        bottom = min(top + CELLS_IN_GROUP, (<TruncatedKernel>job.request.kernel).low.shape[0])
        if job.first[top] < job.first[bottom]:
            (<TruncatedKernel>job.request.kernel).sum_group(worker, job, top, bottom)
    return 0
