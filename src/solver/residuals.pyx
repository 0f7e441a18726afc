from libc.math cimport fabs, sqrt
from libc.string cimport memset

from ..kernels.kernel cimport ROWS_IN_A_RUN, add_rows
from ..runtime.buffer cimport ceil_div, release, reserve, round_up
from ..runtime.costs cimport memory_cost
from ..runtime.thread_pool cimport parallel_for
from ..simd.loops cimport PADDING, Loops
from .variables cimport count_rows


cdef enum:
    STRIP = 1024  # Threads share the columns of a working set's matrix in strips of this width.


cdef struct MatrixUpdate:
    void* residuals
    const Loops* loops
    void** matrix
    Py_ssize_t size


cdef class Residuals:
    def __cinit__(self, Float32Errors errors):
        self.errors = errors

    def __dealloc__(self):
        release(&self.arrays)

    cdef int attach(self, Worker* worker, Variables* x) except -1 nogil:
        cdef Py_ssize_t n = round_up(x.count + 1, PADDING)
        self.worker = worker
        self.x = x
        self.work = 0
        self.sums = <double*>reserve(&self.arrays, n * (2 * sizeof(double) + 4 * sizeof(index)))
        self.changes = self.sums + n
        self.changed_rows = <index*>(self.changes + n)
        self.changed_places = self.changed_rows + n
        self.columns = self.changed_places + n
        self.moved_rows = self.columns + n
        return 0

    cdef void collect_changes(self, Subset moved, const double* before) noexcept nogil:
        """These loops do not branch on the data, which no processor could predict."""
        cdef const index* row = self.x.row
        cdef const double* beta = self.x.beta
        cdef double* net = self.sums
        # The places of the rows that increased fill this from its start, and the others from its end.
        cdef index* by_sign = self.columns
        cdef Py_ssize_t k, n_rows = 0, n_up = 0, last_down = moved.count
        cdef double change = 0
        cdef bint ends_row
        cdef index v
        for k in range(moved.count):
            v = moved.members[k]
            self.moved_rows[n_rows] = row[v]
            change = net[n_rows] = change + (beta[v] - (before[k] if before else 0))
            ends_row = k + 1 == moved.count or row[moved.members[k + 1]] != row[v]
            by_sign[n_up] = by_sign[last_down] = n_rows
            n_up += ends_row & (change > 0)
            last_down -= ends_row & (not change >= 0)
            n_rows += ends_row
            change = 0 if ends_row else change

        # The signs are mixed so that partial sums stay small, and with them their rounding.
        cdef Py_ssize_t up = 0, down = moved.count
        cdef double balance = 0
        cdef bint takes_up
        cdef index place
        self.n_changes = n_up + moved.count - last_down
        for k in range(self.n_changes):
            takes_up = (down == last_down) | (up < n_up) & (balance <= 0)
            place = by_sign[down + (up - down) * takes_up]
            up += takes_up
            down -= 1 - takes_up
            self.changed_places[k] = place
            self.changed_rows[k] = self.moved_rows[place]
            self.changes[k] = net[place]
            balance += net[place]

    cdef int update(self, Kernel kernel, Subset onto) except -1 nogil:
        if self.n_changes == 0 or onto.count == 0:
            return 0
        cdef const index* row = self.x.row
        cdef index* columns = self.columns
        cdef Py_ssize_t k, c = -1
        cdef index last = -1
        for k in range(onto.count):  # The variables of one row share a column.
            c += row[onto.members[k]] != last
            last = columns[c] = row[onto.members[k]]
        kernel.apply(self.worker, self.changed_rows, self.changes, self.n_changes, columns, c + 1, self.sums)
        self.work += kernel.apply_cost(self.n_changes, c + 1)
        self.subtract_sums(onto)
        return 0

    cdef void subtract_sums(self, Subset onto) noexcept nogil:
        cdef const index* row = self.x.row
        cdef double* residual = self.x.residual
        cdef Py_ssize_t k, c = -1
        cdef index last = -1
        for k in range(onto.count):
            c += row[onto.members[k]] != last
            last = row[onto.members[k]]
            residual[onto.members[k]] -= self.sums[c]

    cdef int update_from_matrix(self, Kernel kernel, Subset moved, void** matrix) except -1 nogil:
        cdef MatrixUpdate job = MatrixUpdate(<void*>self, kernel.loops, matrix, count_rows(self.x, moved))
        cdef double cost = memory_cost(self.n_changes * STRIP * kernel.loops.itemsize)
        memset(self.sums, 0, round_up(job.size, PADDING) * sizeof(double))
        parallel_for(self.worker, sum_strips, &job, ceil_div(job.size, STRIP), cost)
        self.subtract_sums(moved)
        return 0

    cdef void add_drift(self, Kernel kernel) noexcept nogil:
        cdef Drift drift = self.drift
        cdef double size
        cdef Py_ssize_t k
        for k in range(self.n_changes):
            size = fabs(self.changes[k])
            if kernel.loops.itemsize == sizeof(double):
                drift.float64_total += size * kernel.magnitude[self.changed_rows[k]]
            else:
                drift.float32_total += size * self.errors.bound[self.changed_rows[k]]
                drift.float32_squares += (size * kernel.magnitude[self.changed_rows[k]]) ** 2
        self.drift = drift

    cdef double float32_noise(self, Kernel kernel, double magnitude) noexcept nogil:
        if kernel.loops.itemsize == sizeof(double):
            return 0
        return kernel.loops.epsilon * sqrt(self.drift.float32_squares) * magnitude * self.errors.independent_share

    cdef int recompute(self, Kernel kernel, Subset everything, Subset onto, void** matrix=NULL) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(onto.count):
            self.x.residual[onto.members[k]] = self.x.target[onto.members[k]]
        self.collect_changes(everything, NULL)
        return self.update_from_matrix(kernel, everything, matrix) if matrix else self.update(kernel, onto)

    cdef int reset(self, Kernel kernel, Subset everything, void** matrix=NULL) except -1 nogil:
        self.recompute(kernel, everything, everything, matrix)
        self.drift = Drift(0, 0, 0)
        if kernel.loops.itemsize != sizeof(double):  # The stopping rule allows for the rounding of one float64 sum.
            self.add_drift(kernel)
        return 0

    cdef void rescale(self, double factor) noexcept nogil:
        cdef Variables* x = self.x
        cdef Py_ssize_t v
        for v in range(x.count if factor != 1 else 0):
            x.beta[v] *= factor
            x.residual[v] = x.target[v] + factor * (x.residual[v] - x.target[v])
        self.drift.float64_total *= factor
        self.drift.float32_total *= factor
        self.drift.float32_squares *= factor * factor


cdef int sum_strips(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const MatrixUpdate* job = <MatrixUpdate*>context
    cdef const index* places = (<Residuals>job.residuals).changed_places
    cdef const double* changes = (<Residuals>job.residuals).changes
    cdef Py_ssize_t left = first * STRIP, width = min(stop * STRIP, job.size) - left
    cdef Py_ssize_t k, height, top = 0, n_changes = (<Residuals>job.residuals).n_changes
    cdef void* rows[ROWS_IN_A_RUN]
    while top < n_changes:
        height = min(<Py_ssize_t>ROWS_IN_A_RUN, n_changes - top)
        for k in range(height):
            rows[k] = <char*>job.matrix[places[top + k]] + left * job.loops.itemsize
        add_rows(job.loops, rows, changes + top, height, width, (<Residuals>job.residuals).sums + left)
        top += height
    return 0
