from libc.math cimport fabs
from libc.string cimport memset

from ..kernels.kernel cimport ROWS_IN_A_RUN, add_rows
from ..runtime.buffer cimport release, reserve, round_up
from ..runtime.thread_pool cimport check_interrupt
from ..simd.loops cimport PADDING
from .variables cimport has_twins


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
        self.sums = <double*>reserve(&self.arrays, n * (2 * sizeof(double) + 3 * sizeof(index)))
        self.changes = self.sums + n
        self.changed_rows = <index*>(self.changes + n)
        self.changed_places = self.changed_rows + n
        self.columns = self.changed_places + n
        return 0

    cdef void collect_changes(self, Subset moved, const double* before) noexcept nogil:
        """These loops do not branch on the data, which no processor could predict."""
        cdef const index* row = self.x.row
        cdef const double* beta = self.x.beta
        cdef double* net = self.sums
        # The places of the rows that increased fill this from its start, and the others from its end.
        cdef index* by_sign = self.columns
        cdef Py_ssize_t k, n_up = 0, last_down = moved.count
        cdef double change = 0
        cdef bint ends_row
        cdef index v
        for k in range(moved.count):
            v = moved.members[k]
            change = net[k] = change + (beta[v] - (before[k] if before else 0))
            ends_row = k + 1 == moved.count or row[moved.members[k + 1]] != row[v]
            by_sign[n_up] = by_sign[last_down] = k
            n_up += ends_row & (change > 0)
            last_down -= ends_row & (not change >= 0)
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
            self.changed_rows[k] = row[moved.members[place]]
            self.changes[k] = net[place]
            balance += net[place]

    cdef int update(self, Kernel kernel, Subset onto) except -1 nogil:
        if self.n_changes == 0 or onto.count == 0:
            return 0
        cdef const index* row = self.x.row
        cdef index* columns = self.columns
        cdef double* residual = self.x.residual
        cdef Py_ssize_t k, c = -1
        cdef index last = -1
        for k in range(onto.count):  # The variables of one row share a column.
            c += row[onto.members[k]] != last
            last = columns[c] = row[onto.members[k]]
        kernel.apply(self.worker, self.changed_rows, self.changes, self.n_changes, columns, c + 1, self.sums)
        self.work += kernel.apply_cost(self.n_changes, c + 1)
        c = last = -1
        for k in range(onto.count):
            c += row[onto.members[k]] != last
            last = row[onto.members[k]]
            residual[onto.members[k]] -= self.sums[c]
        return 0

    cdef int update_from_matrix(self, Kernel kernel, Subset moved, void** matrix, Subset* others) except -1 nogil:
        cdef void* rows[ROWS_IN_A_RUN]
        cdef Py_ssize_t k, height, top = 0
        memset(self.sums, 0, round_up(moved.count, PADDING) * sizeof(double))
        while top < self.n_changes:
            height = min(<Py_ssize_t>ROWS_IN_A_RUN, self.n_changes - top)
            for k in range(height):
                rows[k] = matrix[self.changed_places[top + k]]
            add_rows(kernel.loops, rows, self.changes + top, height, moved.count, self.sums)
            check_interrupt(self.worker)
            top += height
        for k in range(moved.count):
            self.x.residual[moved.members[k]] -= self.sums[k]
        if has_twins(self.x):
            others.count = update_twins(self.x, moved, self.sums, others[0])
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

    cdef int recompute(self, Kernel kernel, Subset everything, Subset onto, void** matrix=NULL) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(onto.count):
            self.x.residual[onto.members[k]] = self.x.target[onto.members[k]]
        self.collect_changes(everything, NULL)
        cdef Subset nothing = Subset(NULL, 0)
        return self.update_from_matrix(kernel, everything, matrix, &nothing) if matrix else self.update(kernel, onto)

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


cdef Py_ssize_t update_twins(Variables* x, Subset moved, const double* sums, Subset others) noexcept nogil:
    cdef Py_ssize_t k, place = 0, n_left = 0
    cdef index v
    for k in range(others.count):
        v = others.members[k]
        while place < moved.count - 1 and x.row[moved.members[place]] < x.row[v]:
            place += 1
        if x.row[moved.members[place]] == x.row[v]:
            x.residual[v] -= sums[place]
        else:
            others.members[n_left] = v
            n_left += 1
    return n_left
