from libc.string cimport memset

from .buffer cimport pieces, release, reserve, round_up
from .kernel cimport PADDING
from .simd cimport ROWS_AT_ONCE


cdef class Gradient:
    def __dealloc__(self):
        release(&self.arrays)

    cdef int start(self, Member* me, Variables* x) except -1 nogil:
        cdef Py_ssize_t n = round_up(x.count, PADDING)
        self.me, self.x, self.work, self.travel = me, x, 0, 0
        self.sums = <double*>reserve(&self.arrays, 2 * n * (sizeof(double) + sizeof(index)))
        self.changes = self.sums + n
        self.sources = <index*>(self.changes + n)
        self.columns = self.sources + n
        return 0

    cdef void note_changes(self, Kernel kernel, Subset moved, const double* before) noexcept nogil:
        cdef const index* row = self.x.row
        cdef index* rows = self.columns
        cdef double* net = self.sums
        cdef Py_ssize_t k, pick, count = 0, rising = 0, falling = 0
        cdef double change = 0, balance = 0
        cdef index v
        for k in range(moved.count):
            v = moved.members[k]
            change += self.x.beta[v] - (before[k] if before else 0)
            if change != 0 and (k + 1 == moved.count or row[moved.members[k + 1]] != row[v]):
                rows[count], net[count] = row[v], change
                self.travel += (change * kernel.magnitude[row[v]]) ** 2
                count, change = count + 1, 0
        # Mix the signs so that partial sums stay small, and with them their rounding.
        for k in range(count):
            while rising < count and net[rising] < 0:
                rising += 1
            while falling < count and not net[falling] < 0:
                falling += 1
            if falling == count or (rising < count and balance <= 0):
                pick, rising = rising, rising + 1
            else:
                pick, falling = falling, falling + 1
            self.sources[k], self.changes[k] = rows[pick], net[pick]
            balance += net[pick]
        self.n_changes = count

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

    cdef void pass_on_within(self, Kernel kernel, Subset block, char* matrix, Py_ssize_t stride) noexcept nogil:
        cdef void* rows[ROWS_AT_ONCE]
        cdef Py_ssize_t piece, top, k, height
        memset(self.sums, 0, round_up(block.count, PADDING) * sizeof(double))
        for piece in range(pieces(self.n_changes, ROWS_AT_ONCE)):
            top = piece * ROWS_AT_ONCE
            height = min(<Py_ssize_t>ROWS_AT_ONCE, self.n_changes - top)
            for k in range(height):
                rows[k] = matrix + place_of(self.x, block, self.sources[top + k]) * stride * kernel.loops.itemsize
            kernel.loops.accumulate(rows, NULL, self.changes + top, height, block.count, self.sums)
        for k in range(block.count):
            self.x.gradient[block.members[k]] -= self.sums[k]

    cdef int recompute(self, Kernel kernel, Subset everything, Subset onto) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(onto.count):
            self.x.gradient[onto.members[k]] = self.x.target[onto.members[k]]
        self.note_changes(kernel, everything, NULL)
        return self.pass_on(kernel, onto)


cdef inline Py_ssize_t place_of(const Variables* x, Subset block, index row) noexcept nogil:
    cdef Py_ssize_t first = 0, length = block.count
    while length > 1:
        first += length // 2 if x.row[block.members[first + length // 2]] <= row else 0
        length -= length // 2
    return first
