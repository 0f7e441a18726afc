from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from .buffer cimport release, reserve, round_up
from .kernel cimport PADDING
from .simd cimport BLOCK_WORK_ROWS, Block
from .team cimport Team, poll
from .variables cimport (
    FREE,
    VERIFIED,
    choose_block,
    contenders,
    doubtful,
    make_feasible,
    marked,
    multiplier,
    survey,
    update_state,
    without,
)
import os
def T(name, default): return float(os.environ.get("T_" + name, default))
cdef bint TRACE = T("TRACE", 0)
from libc.stdio cimport printf

cdef Py_ssize_t SMALLEST_BLOCK = int(T("QMIN", 128))
cdef Py_ssize_t LARGEST_BLOCK = int(T("QMAX", 1024))
cdef double ACTIVE_PER_BLOCK = T("QDIV", 24)
cdef double FREE_FACTOR = T("QFREE", 2.5)
cdef double WHOLE = T("WHOLE", 1.5)
cdef double BLOCK_GAP = T("BGAP", 0.15)
cdef double UPDATES_PER_VARIABLE = T("UPV", 10)
cdef double SHRINK_BELOW = T("SHRINK", 0.7)
cdef double WORK_PER_SYNC = T("SYNC", 2)
cdef double COARSE_GOAL = T("CGOAL", 0.8)
cdef Py_ssize_t TINY = int(T("TINY", 256))
TINY_PROBLEM = TINY
cdef double SAFETY = 8
cdef double NEGLIGIBLE = 1e-3
cdef double SCAN_COST = 6
cdef int STACK_DEPTH = 7


cdef class Solver:
    def __cinit__(self, Kernel kernel):
        self.exact = kernel
        self.coarse = kernel if kernel.coarse is None else kernel.coarse
        self.gradient = Gradient()

    def __dealloc__(self):
        release(&self.arrays)
        release(&self.matrix)
        release(&self.block_arrays)

    cdef int solve(self, Member* me, Variables x, const double* totals, Limits limits, Outcome* outcome) except -1 nogil:
        self.me, self.x, self.limits = me, x, limits
        self.updates, self.block_work, self.stuck = 0, 0, False
        cdef Subset everything = Subset(self.allocate(), x.count)
        cdef void* kernel = <void*>self.exact if limits.precise or x.count <= TINY else <void*>self.coarse
        make_feasible(&self.x, totals)
        self.weigh(everything)
        self.gradient.recompute(<Kernel>kernel, everything, everything)
        self.descend(<Kernel>kernel, everything, INFINITY)
        self.verify(<Kernel>kernel, everything)

        cdef Survey found = survey(&self.x, everything)
        memset(outcome, 0, sizeof(Outcome))
        for group in range(x.n_groups):
            outcome.top[group], outcome.bottom[group] = found.top[group], found.bottom[group]
            outcome.multiplier[group] = multiplier(&found, group)
        outcome.gap, outcome.tol, outcome.rounding = found.gap, self.tolerance(&found), self.rounding()
        outcome.floor, outcome.updates = self.floor(&found), self.updates
        (<Team>me.team).gap = found.gap
        return 0

    cdef index* allocate(self) except NULL nogil:
        """Make room for this problem, and list all its variables."""
        cdef Py_ssize_t v, n = self.x.count
        self.spare_values = <double*>reserve(&self.arrays, n * (STACK_DEPTH * (sizeof(double) + sizeof(index)) + 1))
        cdef Subset everything = Subset(<index*>(self.spare_values + STACK_DEPTH * n), n)
        self.spare_members = everything.members + n
        self.x.state = <uint8_t*>(everything.members + STACK_DEPTH * n)
        for v in range(n):
            everything.members[v] = v
        self.gradient.start(self.me, &self.x)
        return everything.members

    cdef double work(self) noexcept nogil:
        return self.block_work + self.gradient.work

    cdef double tolerance(self, const Survey* found) noexcept nogil:
        if not self.limits.least_margin:
            return self.limits.tol
        cdef double margin = (multiplier(found, 1) - multiplier(found, 0)) / 2
        return self.limits.tol * min(1.0, max(margin, self.limits.least_margin))

    cdef double rounding(self) noexcept nogil:
        return DBL_EPSILON / 2 * self.mass * self.magnitude

    cdef double floor(self, const Survey* found) noexcept nogil:
        cdef double floor = self.rounding() / 2
        for group in range(self.x.n_groups):
            floor = max(floor, 4 * DBL_EPSILON * fabs(multiplier(found, group)))
        return floor

    cdef double goal(self, Kernel kernel, const Survey* found) noexcept nogil:
        """The gap at which a descent with this kernel ends: within `tol`, or else lost in rounding."""
        cdef double tol = self.tolerance(found), floor = self.floor(found)
        if kernel is self.exact:
            return max(tol - self.rounding(), floor)
        return max(COARSE_GOAL * tol, kernel.loops.epsilon * sqrt(self.gradient.travel) * self.magnitude, floor)

    cdef bint goes_on(self, Kernel kernel, const Survey* found) noexcept nogil:
        if self.stuck or self.updates >= self.limits.updates or self.work() >= self.limits.work:
            return False
        return found.gap > self.goal(kernel, found)

    cdef int descend(self, Kernel kernel, Subset active, double until) except -1 nogil:
        """Solve for the active variables, or until the work done reaches `until`."""
        cdef Survey found = survey(&self.x, active)
        cdef Subset part = active
        cdef double catching_up
        while self.goes_on(kernel, &found) and self.work() < until:
            (<Team>self.me.team).gap = found.gap
            poll(self.me)
            if self.limits.shrinking and active.count > WHOLE * SMALLEST_BLOCK:
                part = contenders(&self.x, active, &found, self.spare_members)
            if part.count < SHRINK_BELOW * active.count:
                # Those left out may have been misjudged, so they are consulted again as soon as
                # that costs little beside the work done without them.
                catching_up = kernel.apply_cost(part.count, active.count - part.count) + SCAN_COST * active.count
                self.descend_within(kernel, kernel, part, active, min(until, self.work() + WORK_PER_SYNC * catching_up))
            else:
                self.solve_block(kernel, active, &found)
            found = survey(&self.x, active)
        return 0

    cdef int descend_within(self, Kernel inner, Kernel outer, Subset part, Subset whole, double until) except -1 nogil:
        """Descend on a part, which lies on top of the stack, and then let the rest catch up."""
        cdef double* before = self.spare_values
        cdef Py_ssize_t k
        for k in range(part.count):
            before[k] = self.x.beta[part.members[k]]
        self.spare_members += part.count
        self.spare_values += part.count
        self.descend(inner, part, until)
        k = self.gradient.note_changes(outer, part, before)
        self.gradient.pass_on(outer, without(whole, part, self.spare_members))
        if TRACE: printf("  sync %ld x %ld work %.1f\n", k, whole.count - part.count, self.work()/1e6)
        self.spare_members -= part.count
        self.spare_values -= part.count
        return 0

    cdef int solve_block(self, Kernel kernel, Subset active, const Survey* found) except -1 nogil:
        cdef Py_ssize_t k, size = <Py_ssize_t>max(FREE_FACTOR * found.n_free, active.count / ACTIVE_PER_BLOCK)
        size = min(max(size, SMALLEST_BLOCK), LARGEST_BLOCK)
        cdef Subset chosen = active
        cdef double goal = self.goal(kernel, found)
        if active.count > WHOLE * size:
            chosen = choose_block(&self.x, active, found, size, self.spare_members)
            goal = max(0.9 * goal, BLOCK_GAP * found.gap)
        else:
            goal = max(0.98 * goal, 1e3 * kernel.loops.epsilon * found.gap)

        size = chosen.count
        cdef Py_ssize_t stride = round_up(size, 2 * PADDING) + PADDING  # odd, in cache lines, against aliasing
        cdef size_t itemsize = kernel.loops.itemsize
        cdef double* arrays = <double*>reserve(&self.block_arrays, (7 + BLOCK_WORK_ROWS) * stride * sizeof(double))
        cdef double* gradient = arrays
        cdef double* low = arrays + stride
        cdef double* high = arrays + 2 * stride
        cdef double* beta = arrays + 3 * stride
        cdef double* before = arrays + 4 * stride
        cdef uint8_t* group = <uint8_t*>(arrays + 5 * stride)
        cdef index* rows = <index*>(arrays + 6 * stride)
        cdef double middle[2]
        cdef index v
        for k in range(self.x.n_groups):
            middle[k] = multiplier(found, k)
        for k in range(size):
            v = chosen.members[k]
            rows[k], group[k], low[k], high[k] = self.x.row[v], self.x.group[v], self.x.low[v], self.x.high[v]
            beta[k] = before[k] = self.x.beta[v]
            gradient[k] = self.x.gradient[v] - middle[group[k]]
        if size * stride * itemsize > self.matrix.size:
            reserve(&self.matrix, 2 * size * stride * itemsize)
        cdef char* matrix = <char*>self.matrix.data
        kernel.block(self.me, rows, size, rows, size, matrix, stride)

        cdef Block block = Block(size, stride, self.x.n_groups, matrix, gradient, low, high, group, beta, arrays + 7 * stride)
        cdef int64_t limit = min(<int64_t>(UPDATES_PER_VARIABLE * max(size, SMALLEST_BLOCK)), self.limits.updates - self.updates)
        cdef int64_t updates = kernel.loops.smo(&block, goal, limit)
        self.updates += updates
        self.block_work += kernel.cost * size * size + updates * (60 + 0.04 * itemsize * size) + SCAN_COST * active.count
        self.magnitude, self.stuck = 0, True
        for k in range(size):
            v = chosen.members[k]
            self.x.beta[v] = beta[k]
            update_state(&self.x, v)
            self.stuck &= beta[k] == before[k]
            self.mass += (fabs(beta[k]) - fabs(before[k])) * self.exact.magnitude[rows[k]]
            if self.x.state[v] & FREE == FREE:
                self.magnitude = max(self.magnitude, kernel.magnitude[rows[k]])
        cdef Py_ssize_t moved = self.gradient.note_changes(kernel, chosen, before)
        if size < active.count:
            self.gradient.pass_on(kernel, active)
        else:
            self.gradient.pass_on_within(kernel, chosen, matrix, stride)
        if TRACE: printf("f%d active %ld free %ld gap %.3g block %ld moved %ld updates %ld work %.1f\n", <int>itemsize*8, active.count, found.n_free, found.gap, size, moved, updates, self.work()/1e6)
        return 0

    cdef int verify(self, Kernel kernel, Subset everything) except -1 nogil:
        """After a descent with `kernel`, make the gap a float64 one, and bring that within `tol`."""
        cdef Survey found
        cdef Subset suspects
        cdef double error, drift = 0, travel
        cdef int fresh_starts = 0
        cdef Py_ssize_t v
        self.stuck = False
        while True:
            self.weigh(everything)
            found = survey(&self.x, everything)
            # What the unverified gradients may be off by: as predicted, or as seen, with room to spare.
            error = SAFETY * max(kernel.loops.epsilon / 2 * sqrt(self.gradient.travel), drift)
            if kernel is self.exact and error * self.magnitude < NEGLIGIBLE * self.tolerance(&found) and not self.goes_on(kernel, &found):
                return 0
            suspects = doubtful(&self.x, &found, &kernel.magnitude[0], error, self.spare_members)
            if suspects.count:
                drift = max(drift, self.refresh(kernel, everything, suspects))
                if TRACE: printf("verify %ld gap %.3g error %.3g drift %.3g work %.1f\n", suspects.count, found.gap, error, drift, self.work()/1e6)
                continue
            if not self.goes_on(self.exact, &found):
                return 0
            travel = self.gradient.travel
            self.descend_within(self.exact, kernel, marked(&self.x, VERIFIED, self.spare_members), everything, INFINITY)
            error = SAFETY * DBL_EPSILON / 2 * sqrt(self.gradient.travel - travel) * self.magnitude
            if error > NEGLIGIBLE * self.tolerance(&found) and fresh_starts < 3:  # float64 has drifted too
                fresh_starts += 1
                for v in range(self.x.count):
                    self.x.state[v] &= ~VERIFIED

    cdef double refresh(self, Kernel kernel, Subset everything, Subset suspects) except? -1 nogil:
        """Compute these gradients in float64. Return how far they had drifted, per unit of magnitude."""
        cdef double* stale = self.spare_values
        cdef double drift = 0, travel = self.gradient.travel
        cdef Py_ssize_t k
        cdef index v
        for k in range(suspects.count):
            stale[k] = self.x.gradient[suspects.members[k]]
        self.gradient.recompute(self.exact, everything, suspects)
        self.gradient.travel = travel
        for k in range(suspects.count):
            v = suspects.members[k]
            self.x.state[v] |= VERIFIED
            if kernel.magnitude[self.x.row[v]] > 0:
                drift = max(drift, fabs(self.x.gradient[v] - stale[k]) / kernel.magnitude[self.x.row[v]])
        return drift

    cdef void weigh(self, Subset everything) noexcept nogil:
        cdef double magnitude, total = 0, mass = 0, largest = 0
        cdef Py_ssize_t v
        for v in range(everything.count):
            magnitude = self.exact.magnitude[self.x.row[v]]
            total += fabs(self.x.beta[v])
            mass += fabs(self.x.beta[v]) * magnitude
            largest = max(largest, magnitude if self.x.state[v] & FREE == FREE else 0)
        self.mass, self.magnitude = mass, max(largest, mass / total if total else 0)
