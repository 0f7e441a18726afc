from libc.string cimport memset

from .buffer cimport pieces, release, reserve, round_up
from .kernel cimport ROWS_IN_A_RUN
from .simd cimport PADDING, ROWS_AT_ONCE
from .team cimport poll


cdef class Gradient:
    def __dealloc__(self):
        release(&self.arrays)

    cdef int attach(self, Member* me, Variables* x) except -1 nogil:
        cdef Py_ssize_t n = round_up(x.count + 1, PADDING)
        self.me, self.x = me, x
        self.sums = <double*>reserve(&self.arrays, n * (2 * sizeof(double) + 3 * sizeof(index)))
        self.changes = self.sums + n
        self.sources = <index*>(self.changes + n)
        self.places, self.columns = self.sources + n, self.sources + 2 * n
        return 0

    cdef void note_changes(self, Kernel kernel, Subset moved, const double* before) noexcept nogil:
        """Without branches on the data, which no processor could predict."""
        cdef const index* row = self.x.row
        cdef const double* beta = self.x.beta
        cdef index* by_sign = self.columns  # the places of rising rows from its start, of falling ones from its end
        cdef double* net = self.sums
        cdef Py_ssize_t k, rising = 0, falling = moved.count, up = 0, down = moved.count
        cdef double change = 0, balance = 0, travel = 0
        cdef bint ends_row, rises
        cdef index v, place
        for k in range(moved.count):
            v = moved.members[k]
            change = net[k] = change + (beta[v] - (before[k] if before else 0))
            ends_row = k + 1 == moved.count or row[moved.members[k + 1]] != row[v]
            by_sign[rising] = by_sign[falling] = k
            rising += ends_row & (change > 0)
            falling -= ends_row & (not change >= 0)
            change = 0 if ends_row else change
        # Mix the signs so that partial sums stay small, and with them their rounding.
        self.n_changes = rising + moved.count - falling
        for k in range(self.n_changes):
            rises = (down == falling) | (up < rising) & (balance <= 0)
            place = by_sign[down + (up - down) * rises]
            up, down = up + rises, down - (1 - rises)
            self.places[k], self.sources[k], self.changes[k] = place, row[moved.members[place]], net[place]
            balance += net[place]
            travel += (net[place] * kernel.magnitude[self.sources[k]]) ** 2
        self.travel += travel

    cdef int pass_on(self, Kernel kernel, Subset onto) except -1 nogil:
        if self.n_changes == 0 or onto.count == 0:
            return 0
        cdef const index* row = self.x.row
        cdef index* columns = self.columns
        cdef double* gradient = self.x.gradient
        cdef Py_ssize_t k, c = -1
        cdef index last = -1
        for k in range(onto.count):  # the variables of one row share a column
            c += row[onto.members[k]] != last
            last = row[onto.members[k]]
            columns[c] = last
        kernel.apply(self.me, self.sources, self.changes, self.n_changes, columns, c + 1, self.sums)
        self.work += kernel.apply_cost(self.n_changes, c + 1)
        c, last = -1, -1
        for k in range(onto.count):
            c += row[onto.members[k]] != last
            last = row[onto.members[k]]
            gradient[onto.members[k]] -= self.sums[c]
        return 0

    cdef int pass_on_within(self, Kernel kernel, Subset block, char* matrix, Py_ssize_t stride) except -1 nogil:
        cdef void* rows[ROWS_AT_ONCE]
        cdef Py_ssize_t piece, top, k, height
        memset(self.sums, 0, round_up(block.count, PADDING) * sizeof(double))
        for piece in range(pieces(self.n_changes, ROWS_AT_ONCE)):
            top = piece * ROWS_AT_ONCE
            height = min(<Py_ssize_t>ROWS_AT_ONCE, self.n_changes - top)
            for k in range(height):
                rows[k] = matrix + self.places[top + k] * stride * kernel.loops.itemsize
            kernel.loops.accumulate(rows, NULL, self.changes + top, height, block.count, self.sums)
            if top % ROWS_IN_A_RUN == 0:
                poll(self.me)
        for k in range(block.count):
            self.x.gradient[block.members[k]] -= self.sums[k]
        return 0

    cdef int recompute(self, Kernel kernel, Subset everything, Subset onto) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(onto.count):
            self.x.gradient[onto.members[k]] = self.x.target[onto.members[k]]
        self.note_changes(kernel, everything, NULL)
        return self.pass_on(kernel, onto)
