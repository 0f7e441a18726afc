from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from .block cimport Allowance
from .buffer cimport release, reserve
from .team cimport Team, poll
from .variables cimport (
    FREE,
    VERIFIED,
    carry_over,
    contenders,
    doubtful,
    make_feasible,
    marked,
    multiplier,
    pull_back,
    survey,
    without,
)
from .working_set cimport choose_block

# Up to this size a problem is one block of float64 SMO, the same for every kernel and storage.
cdef Py_ssize_t TINY = 160
TINY_PROBLEM = TINY

# A block has room for the free variables and as many again. It also grows with the problem, so
# that scanning all variables stays a small part of a round. The time is flat around these values.
cdef Py_ssize_t SMALLEST_BLOCK = 192
cdef double BLOCK_PER_FREE = 2
cdef double BLOCK_PER_ACTIVE = 1 / 24.0
cdef double WHOLE_BLOCK = 1.5  # a block takes in all that are active if that is at most this many times larger
cdef double LARGEST_PART = 48e6  # bytes; more pays only for a whole block, or for dear values
cdef double BLOCK_GAP = 0.2  # of the whole gap; solving a block further is undone by the next
cdef int64_t BLOCK_UPDATES = 2  # for each variable, after which the block is chosen again
cdef int64_t UNPOLLED_VALUES = 200_000_000  # or sooner, since the loop does not look for Ctrl-C
cdef double BLOCK_DIGITS = 1e3  # epsilons of its first gap, below which a block's own gradient has drifted
cdef double OWN_MATRIX = 0.25  # with this share of the active variables, a block's own update is worth reading

# Where SMO crawls, its updates take the time. Blocks then stay in the processor's cache, and each
# step overshoots, as in successive over-relaxation.
cdef double CRAWLING = 2.5  # updates for each free variable
cdef double QUICK_BLOCK = 8e6  # bytes
cdef int64_t CRAWLING_UPDATES = 10  # in place of BLOCK_UPDATES
cdef double RELAXATION = 1.5

cdef double SHRINK_BELOW = 0.7  # the share of contenders at which a new level pays
cdef int STACK_DEPTH = 7  # everything, its verified part, the levels' geometric series, and a scratch list
cdef double WORK_PER_CATCH_UP = 3

cdef double COARSE_GOAL = 0.8  # of tol; the rest absorbs float32 error, so that most fits need no polish
cdef double SAFETY = 8  # the factor between the error that is expected and the one that is allowed for
cdef double DRIFT_SAFETY = 4  # and the one beyond the largest that has been seen
cdef Py_ssize_t DRIFT_SAMPLE = 24  # about so many free variables show the drift, and at least one in so many
cdef double NEGLIGIBLE = 1e-3  # of tol
cdef double TARGET_ROUNDINGS = 100  # that a gradient may collect in one solve, each of the size of the target's
cdef int FRESH_STARTS = 3  # after float64 drift; more would only redraw the same rounding

cdef double SCAN_COST = 6  # per active variable and round
cdef double UPDATE_COST = 60  # of a pair update, and then for each byte of a row of the block:
cdef double UPDATE_BYTE_COST = 0.06


cdef class Solver:
    def __cinit__(self, Kernel kernel, Allowance memory):
        self.exact = kernel
        self.coarse = kernel if kernel.coarse is None else kernel.coarse
        self.gradient, self.blocks = Gradient(), BlockSolver(memory)

    def __dealloc__(self):
        release(&self.arrays)

    cdef int solve(
        self, Member* me, Variables x, const double* totals, Limits limits, bint follows, Outcome* out
    ) except -1 nogil:
        cdef Variables last = self.x
        self.me, self.x, self.limits = me, x, limits
        self.updates, self.block_work, self.gradient.work, self.typical, self.stuck = 0, 0, 0, 0, False
        cdef Subset everything = Subset(self.allocate(), x.count)
        cdef void* kernel = <void*>self.exact if limits.precise or x.count <= TINY else <void*>self.coarse
        if follows:
            self.follow(<Kernel>kernel, everything, &last, totals)
        else:
            self.begin(<Kernel>kernel, everything, totals)
        self.total = totals[0]
        self.weigh(everything)
        self.descend(<Kernel>kernel, everything, INFINITY)
        self.verify(<Kernel>kernel, everything)

        cdef Survey found = survey(&self.x, everything)
        memset(out, 0, sizeof(Outcome))
        for group in range(x.n_groups):
            out.top[group], out.bottom[group] = found.top[group], found.bottom[group]
            out.multiplier[group] = multiplier(&found, group)
        out.margin = margin_of(&found) if x.n_groups == 2 else 0
        out.gap, out.tol, out.rounding = found.gap, self.tolerance(&found), self.rounding()
        out.floor, out.updates = self.floor(&found), self.updates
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
        self.gradient.attach(self.me, &self.x)
        return everything.members

    cdef int begin(self, Kernel kernel, Subset everything, const double* totals) except -1 nogil:
        """Start near the beta that was given."""
        self.gradient.travel = self.inherited = 0
        self.blocks.forget()
        make_feasible(&self.x, totals)
        self.gradient.recompute(kernel, everything, everything)
        if totals[0] == 0 and not self.limits.precise:
            self.gradient.travel *= pull_back(&self.x) ** 2
        return 0

    cdef int follow(
        self, Kernel kernel, Subset everything, const Variables* last, const double* totals
    ) except -1 nogil:
        """Start from a multiple of the last solution, whose gradient needs no kernel values."""
        cdef Variables* x = &self.x
        cdef double* before = self.spare_values
        cdef double scale = carry_over(x, last, totals[0], self.total), largest_target = 0
        cdef Py_ssize_t v
        for v in range(x.count):
            largest_target = max(largest_target, fabs(last.target[v]))
        self.inherited = scale * (self.inherited + TARGET_ROUNDINGS * DBL_EPSILON * largest_target)
        if not self.inherited < NEGLIGIBLE * self.limits.tol:
            return self.begin(kernel, everything, totals)
        self.gradient.travel *= scale * scale
        memcpy(before, x.beta, x.count * sizeof(double))
        make_feasible(x, totals)
        for v in range(x.count):  # only the rounding of the scale has kept these from their bounds
            if fabs(x.beta[v] - before[v]) <= 4 * DBL_EPSILON * fabs(before[v]):
                before[v] = x.beta[v]
        self.gradient.note_changes(kernel, everything, before)
        return self.gradient.pass_on(kernel, everything)

    cdef double work(self) noexcept nogil:
        return self.block_work + self.gradient.work

    cdef double tolerance(self, const Survey* found) noexcept nogil:
        if not self.limits.least_margin:
            return self.limits.tol
        cdef double margin = margin_of(found)
        if margin <= self.limits.least_margin:  # it remains only to show that there is none
            return min(self.limits.tol, self.limits.least_margin)
        return self.limits.tol * min(1.0, margin)

    cdef double rounding(self) noexcept nogil:
        """Between the worst case, in which all terms' errors add up, and the one in which they are independent."""
        return DBL_EPSILON * sqrt(max(self.mass, 0) * sqrt(max(self.squares, 0))) * self.magnitude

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
        return max(COARSE_GOAL * tol, kernel.loops.epsilon * sqrt(self.gradient.travel) * self.typical, floor)

    cdef bint goes_on(self, Kernel kernel, const Survey* found) noexcept nogil:
        if self.stuck or self.updates >= self.limits.updates:
            return False
        if self.work() >= self.limits.work and self.updates >= self.limits.least_updates:
            return False
        return found.gap > self.goal(kernel, found)

    cdef int descend(self, Kernel kernel, Subset active, double until) except -1 nogil:
        """Solve for the active variables, or until the work done reaches `until`."""
        cdef Survey found = survey(&self.x, active)
        cdef Subset part = active
        cdef double cost
        while self.goes_on(kernel, &found) and self.work() < until:
            (<Team>self.me.team).gap = found.gap
            poll(self.me)
            if self.limits.shrinking and active.count > WHOLE_BLOCK * SMALLEST_BLOCK:
                part = contenders(&self.x, active, &found, self.spare_members)
            if part.count < SHRINK_BELOW * active.count:
                # Those left out may have been misjudged, so they are consulted again as soon as
                # that costs little beside the work done without them.
                cost = kernel.apply_cost(part.count, active.count - part.count) + SCAN_COST * active.count
                self.descend_within(kernel, kernel, part, active, min(until, self.work() + WORK_PER_CATCH_UP * cost))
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
        self.gradient.note_changes(outer, part, before)
        self.gradient.pass_on(outer, without(whole, part, self.spare_members))
        self.spare_members -= part.count
        self.spare_values -= part.count
        return 0

    cdef bint crawls(self, const Survey* found) noexcept nogil:
        """Whether the free variables have needed many updates each, as they do if the kernel is ill-conditioned."""
        return self.updates > CRAWLING * found.n_free

    cdef Py_ssize_t block_size(self, Kernel kernel, Subset active, const Survey* found) noexcept nogil:
        cdef double size = max(SMALLEST_BLOCK, BLOCK_PER_FREE * found.n_free, BLOCK_PER_ACTIVE * active.count)
        cdef double room = self.blocks.room(kernel)
        if kernel.few_zeros:
            size = active.count
        elif self.crawls(found):
            size = min(size, sqrt(QUICK_BLOCK / kernel.loops.itemsize))
        if active.count <= min(WHOLE_BLOCK * size, room):
            return active.count
        return <Py_ssize_t>min(size, room, INFINITY if kernel.few_zeros else sqrt(LARGEST_PART / kernel.loops.itemsize))

    cdef int solve_block(self, Kernel kernel, Subset active, const Survey* found) except -1 nogil:
        cdef Py_ssize_t size = self.block_size(kernel, active, found)
        cdef double goal = max(self.goal(kernel, found), BLOCK_DIGITS * kernel.loops.epsilon * found.gap)
        cdef Subset chosen = active
        cdef bint crawls = self.crawls(found)
        if size < active.count:
            chosen = choose_block(&self.x, active, found, size, self.spare_members)
            goal = max(goal, BLOCK_GAP * found.gap)
        self.block_work += SCAN_COST * active.count + self.blocks.load(self.me, kernel, &self.x, chosen)
        cdef int64_t limit = (CRAWLING_UPDATES if crawls else BLOCK_UPDATES) * max(chosen.count, SMALLEST_BLOCK)
        cdef int64_t updates = self.blocks.solve(
            &self.x, chosen, found, RELAXATION if crawls and self.x.count > TINY else 1,
            0.98 * goal,  # a little under, so that a gap just over the goal is over it for the block too
            min(limit, UNPOLLED_VALUES // chosen.count, self.limits.updates - self.updates),
        )
        self.updates += updates
        self.block_work += updates * (UPDATE_COST + UPDATE_BYTE_COST * kernel.loops.itemsize * chosen.count)
        self.reweigh(kernel, chosen, self.blocks.before)
        self.gradient.note_changes(kernel, chosen, self.blocks.before)
        if chosen.count < OWN_MATRIX * active.count:
            return self.gradient.pass_on(kernel, active)
        self.gradient.pass_on_within(kernel, chosen, <char*>self.blocks.matrix.data, self.blocks.stride)
        if size == active.count:
            return 0
        return self.gradient.pass_on(kernel, without(active, chosen, chosen.members + chosen.count))

    cdef int verify(self, Kernel kernel, Subset everything) except -1 nogil:
        """After a descent with `kernel`, make the gap a float64 one, and bring that within `tol`."""
        cdef Survey found
        cdef Subset suspects
        cdef double error, drift = 0, travel
        cdef bint done, sampled = False
        cdef int fresh_starts = 0
        cdef Py_ssize_t v, spacing
        self.stuck = False
        while True:
            self.weigh(everything)
            found = survey(&self.x, everything)
            # What the unverified gradients may be off by: as predicted, or as seen, with room to spare.
            error = max(SAFETY * kernel.loops.epsilon / 2 * sqrt(self.gradient.travel), DRIFT_SAFETY * drift)
            done = not self.goes_on(self.exact, &found)
            if done and kernel is self.exact and error * self.magnitude < NEGLIGIBLE * self.tolerance(&found):
                return 0
            # The gap needs only its extremes, and at first a sample that shows the drift. A descent needs more.
            spacing = self.x.count + 1 if sampled else min(1 + found.n_free // DRIFT_SAMPLE, DRIFT_SAMPLE)
            spacing = spacing if done else 1
            suspects = doubtful(&self.x, &found, &kernel.magnitude[0], error, spacing, self.spare_members)
            if suspects.count:
                drift, sampled = max(drift, self.refresh(kernel, everything, suspects)), True
                continue
            if done:
                return 0
            travel = self.gradient.travel
            self.descend_within(self.exact, kernel, marked(&self.x, VERIFIED, self.spare_members), everything, INFINITY)
            error = SAFETY * DBL_EPSILON / 2 * sqrt(self.gradient.travel - travel) * self.magnitude
            if error > NEGLIGIBLE * self.tolerance(&found) and fresh_starts < FRESH_STARTS:  # float64 has drifted too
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
        cdef double magnitude, total = 0, mass = 0, squares = 0, largest = 0
        cdef Py_ssize_t v
        for v in range(everything.count):
            magnitude = self.exact.magnitude[self.x.row[v]]
            total += fabs(self.x.beta[v])
            mass += fabs(self.x.beta[v]) * magnitude
            squares += (self.x.beta[v] * magnitude) ** 2
            largest = max(largest, magnitude if self.x.state[v] & FREE == FREE else 0)
        self.mass, self.squares, self.magnitude = mass, squares, max(largest, mass / total if total else 0)

    cdef void reweigh(self, Kernel kernel, Subset moved, const double* before) noexcept nogil:
        cdef Py_ssize_t k
        cdef index v
        cdef double magnitude, now, then
        cdef Py_ssize_t n_free = 0
        self.magnitude, self.typical, self.stuck = 0, 0, True
        for k in range(moved.count):
            v = moved.members[k]
            self.stuck &= self.x.beta[v] == before[k]
            magnitude = self.exact.magnitude[self.x.row[v]]
            now, then = self.x.beta[v] * magnitude, before[k] * magnitude
            self.mass += fabs(now) - fabs(then)
            self.squares += now**2 - then**2
            if self.x.state[v] & FREE == FREE:
                self.magnitude = max(self.magnitude, magnitude)
                self.typical += kernel.magnitude[self.x.row[v]]
                n_free += 1
        self.typical /= max(n_free, 1)


cdef inline double margin_of(const Survey* found) noexcept nogil:
    return (multiplier(found, 1) - multiplier(found, 0)) / 2
