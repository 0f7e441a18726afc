from libc.math cimport INFINITY, ceil, sqrt

from ..runtime.buffer cimport release, reserve
from ..runtime.costs cimport pair_update_cost, scan_cost
from ..runtime.platform cimport atomic_add
from ..runtime.thread_pool cimport check_interrupt, is_overdue
from ..simd.loops cimport PADDING
from .active_set cimport active_set_bytes
from .method_choice cimport SLOW_UPDATES, allow_retry, note_rate, prefers_active_set, untried
from .variables cimport count_rows, find_extremes, gain_since, half_of, is_free, multiplier, shrink, without
from .working_set cimport select_working_set

# A working set has room for twice the free variables, and for this share of the active ones,
# which keeps the scans of those a small part of a round.
cdef double ACTIVE_SHARE = 1 / 24.0
# It takes all active variables if those are at most this many times as many.
cdef double WHOLE_ACTIVE_SET = 1.5
# For the active-set method it has room for half as many again as are free, or that share up to this number.
cdef double MOST_CANDIDATES = 1000
# It is solved to this share of the whole gap, because the next one would undo anything finer.
cdef double SUBPROBLEM_GAP = 0.2
# It is selected anew after so many updates for each of its variables.
cdef int64_t SUBPROBLEM_UPDATES = 10

# The kernel counts as ill-conditioned when the free variables have needed so many updates each.
cdef double ILL_CONDITIONED_UPDATES = 2.5
# From there on, the pair updates take the time. The matrix then stays within so many bytes,
# and so in the processor's cache. Each step also overshoots, as in successive over-relaxation.
cdef double CACHED_MATRIX = 8e6
cdef double RELAXATION = 1.5
# It may always have so many values for each active variable, because a scan of those costs as much.
cdef double VALUES_PER_ACTIVE = 32

# From so many variables on, a descent from zero first brings half of them to this share of their gap.
cdef Py_ssize_t SAMPLE_FROM = 12_000
cdef double SAMPLE_GAP = 0.8

# An inner descent starts when fewer than this share of the active variables are in a violating pair.
cdef double SHRINK_BELOW = 0.7
# The stacks hold all variables, the verified ones, a geometric series of active sets, and a scratch list.
cdef Py_ssize_t STACK_DEPTH = 2 + <Py_ssize_t>ceil(1 / (1 - SHRINK_BELOW))
assert STACK_DEPTH >= 4, "decomposition.pxd promises four values for each variable"
# An inner descent may cost this many times as much as the update of the variables that it leaves out.
cdef double WORK_BEFORE_UNSHRINKING = 3

# Even after the time limit a problem gets so many rounds, so that every fit gets further.
cdef Py_ssize_t LEAST_ROUNDS = 3
cdef Py_ssize_t LAST_ROUNDS = 20, LAST_SAMPLE = 4000  # It ends with so many on a sample of at most this size.

# A float32 descent aims at this share of the tolerance, so that most fits need no float64 descent.
cdef double FLOAT32_GOAL = 0.8


cdef class Decomposition:
    def __cinit__(self, Options options, Residuals residuals, StoppingRule rule, Subproblem subproblem, progress):
        self.options = options
        self.residuals = residuals
        self.rule = rule
        self.subproblem = subproblem
        self.active_set = ActiveSetMethod(subproblem.matrix, residuals)
        self.progress = progress

    def __dealloc__(self):
        release(&self.stacks)
        release(&self.earlier)

    cdef int attach(self, Worker* worker, Variables* x) except -1 nogil:
        cdef Py_ssize_t v, length = STACK_DEPTH * x.count
        self.worker = worker
        self.x = x
        self.updates = self.n_rounds = self.sample_depth = 0
        self.subproblem_work = self.typical_magnitude = 0
        self.size_limit = self.least_gap = INFINITY
        self.choice = untried(self.choice.slow_work)  # Along a path, a kernel stays as ill-conditioned.
        self.values_top = <double*>reserve(&self.stacks, length * (sizeof(double) + sizeof(index)))
        self.everything = Subset(<index*>(self.values_top + length), x.count)
        self.members_top = self.everything.members + x.count
        self.members_end = self.everything.members + length
        for v in range(x.count):
            self.everything.members[v] = v
        return self.residuals.attach(worker, x)

    cdef int start(self, Kernel kernel) except -1 nogil:
        self.choice = untried(0)
        self.subproblem.matrix.size = 0  # Keeping it would make the work depend on the order of problems.
        cdef double largest = self.subproblem.matrix.largest_size(kernel)
        if not self.options.expects_dense_solution or count_rows(self.x, self.everything) > largest:
            return self.residuals.reset(kernel, self.everything)
        self.subproblem_work += self.subproblem.matrix.load(self.worker, kernel, self.x, self.everything)
        return self.residuals.reset(kernel, self.everything, self.subproblem.matrix.rows)

    cdef double work(self) noexcept nogil:
        return self.subproblem_work + self.residuals.work

    cdef double goal(self, Kernel kernel, const Extremes* extremes) noexcept nogil:
        cdef double rough = SAMPLE_GAP * self.least_gap if self.sample_depth else 0
        if kernel.loops.itemsize == sizeof(double):
            return max(self.rule.goal(extremes), rough)
        cdef double noise = self.residuals.float32_noise(kernel, self.typical_magnitude)
        if noise > self.least_gap:  # From here on the gap could grow with the noise, and always stay ahead of it.
            return INFINITY
        return max(FLOAT32_GOAL * self.rule.tol(extremes), noise, self.rule.floor(extremes), rough)

    cdef bint is_paused(self) noexcept nogil:
        return self.work() >= self.work_limit and self.updates >= self.least_updates

    cdef bint is_out_of_time(self) noexcept nogil:
        return self.n_rounds >= LEAST_ROUNDS and is_overdue(self.worker)

    cdef bint should_continue(self, Kernel kernel, const Extremes* extremes) noexcept nogil:
        if self.is_stuck or self.is_paused() or self.is_out_of_time() or self.updates >= self.options.max_updates:
            return False
        return extremes.gap > self.goal(kernel, extremes)

    cdef int minimize(self, Kernel kernel) except -1 nogil:
        """The tolerance depends on the spread of the solution, so the descent repeats until that holds still."""
        cdef int64_t updates_before = -1
        self.is_stuck = False
        allow_retry(&self.choice)
        self.least_gap = min(self.least_gap, find_extremes(self.x, self.everything).gap)
        self.descend(kernel, self.everything, INFINITY)
        while self.updates > updates_before:
            updates_before = self.updates
            self.rule.measure()
            if self.rule.spread < 1:
                self.descend(kernel, self.everything, INFINITY)
        return 0

    cdef int wind_up(self, Kernel kernel) except -1 nogil:
        cdef Subset sample = half_of(self.x, self.everything, self.members_top)
        while sample.count > min(max(self.x.count // 4, <Py_ssize_t>SMALLEST_WORKING_SET), LAST_SAMPLE):
            sample = half_of(self.x, sample, self.members_top)
        self.n_rounds, self.is_stuck, self.work_limit = LEAST_ROUNDS - LAST_ROUNDS, False, INFINITY
        self.descend_on_part(kernel, kernel, sample, self.everything, INFINITY)
        self.n_rounds = LEAST_ROUNDS
        return 0

    cdef int descend(self, Kernel kernel, Subset active, double until) except -1 nogil:
        """Solve for the active variables, or until the work reaches `until`."""
        if self.updates == 0 and self.rule.total == 0 and active.count >= SAMPLE_FROM:
            self.descend_on_sample(kernel, active, until)
        cdef Extremes extremes = find_extremes(self.x, active)
        cdef Subset part = active
        cdef double cost
        while self.should_continue(kernel, &extremes) and self.work() < until:
            self.progress.gap = extremes.gap
            check_interrupt(self.worker)
            if self.options.shrinking and active.count > WHOLE_ACTIVE_SET * SMALLEST_WORKING_SET:
                part = shrink(self.x, active, &extremes, self.members_top)
            if part.count < SHRINK_BELOW * active.count:
                # Those left out may have been misjudged, so they are consulted again as soon as that is cheap.
                cost = kernel.apply_cost(part.count, active.count - part.count) + scan_cost(active.count)
                cost *= WORK_BEFORE_UNSHRINKING
                self.descend_on_part(kernel, kernel, part, active, min(until, self.work() + cost))
            else:
                self.solve_working_set(kernel, active, &extremes)
            extremes = find_extremes(self.x, active)
        return 0

    cdef int descend_on_sample(self, Kernel kernel, Subset whole, double until) except -1 nogil:
        """The first rounds mostly undo each other, so only half of the rows pay for them."""
        if not (self.options.expects_dense_solution or kernel.features(NULL, 0).points):
            self.sample_depth += 1
            self.descend_on_part(kernel, kernel, half_of(self.x, whole, self.members_top), whole, until)
            self.sample_depth -= 1
            self.is_stuck = False
        return 0

    cdef int descend_on_part(self, Kernel inner, Kernel outer, Subset part, Subset whole, double until) except -1 nogil:
        cdef double* before = self.values_top
        cdef Py_ssize_t k
        if self.members_top + part.count + whole.count > self.members_end:
            raise AssertionError("STACK_DEPTH is too small for the nested active sets.")
        for k in range(part.count):
            before[k] = self.x.beta[part.members[k]]
        self.members_top += part.count
        self.values_top += part.count
        self.descend(inner, part, until)
        self.residuals.collect_changes(part, before)
        self.residuals.update(outer, without(whole, part, self.members_top))
        if outer is not inner:
            self.residuals.add_drift(outer)
        self.members_top -= part.count
        self.values_top -= part.count
        return 0

    cdef bint is_ill_conditioned(self, const Extremes* extremes) noexcept nogil:
        return self.updates > ILL_CONDITIONED_UPDATES * extremes.n_free

    cdef Py_ssize_t working_set_size(self, Kernel kernel, Subset active, const Extremes* extremes) noexcept nogil:
        cdef double size = max(<double>SMALLEST_WORKING_SET, 2.0 * extremes.n_free, ACTIVE_SHARE * active.count)
        cdef double largest = min(self.subproblem.matrix.largest_size(kernel), self.size_limit)
        if self.options.expects_dense_solution:
            size = largest
        elif self.is_ill_conditioned(extremes) and not self.options.keeps_values:
            size = min(size, sqrt(max(CACHED_MATRIX / kernel.loops.itemsize, VALUES_PER_ACTIVE * active.count)))
        if count_rows(self.x, active) <= min(WHOLE_ACTIVE_SET * size, largest):
            return active.count
        return <Py_ssize_t>min(size, largest)

    cdef Py_ssize_t active_set_size(self, Kernel kernel, Subset active, const Extremes* extremes) noexcept nogil:
        """Return the size of a working set for the active-set method, or zero if this round is SMO's."""
        cdef double n_others = max(extremes.n_free / 2.0, min(ACTIVE_SHARE * active.count, MOST_CANDIDATES))
        cdef Py_ssize_t size = extremes.n_free + max(<Py_ssize_t>n_others, <Py_ssize_t>SMALLEST_WORKING_SET)
        if not prefers_active_set(&self.choice, extremes.n_free):
            return 0
        cdef double n_bytes = kernel.loops.itemsize * (size + 3.0 * PADDING) ** 2 + active_set_bytes(size, 2 * size)
        return min(size, active.count) if n_bytes <= self.subproblem.matrix.budget.largest else 0

    cdef int solve_working_set(self, Kernel kernel, Subset active, const Extremes* extremes) except -1 nogil:
        cdef Py_ssize_t k, most_moving = self.active_set_size(kernel, active, extremes)
        cdef Py_ssize_t size = most_moving or self.working_set_size(kernel, active, extremes)
        cdef Subset chosen = active
        # SMO's own residuals are in the kernel's precision, and lose their last three digits as it goes.
        cdef double goal = max(self.goal(kernel, extremes), 1e3 * kernel.loops.epsilon * extremes.gap)
        if size < active.count:
            chosen = select_working_set(
                self.x, active, extremes, size, most_moving or self.options.keeps_values, self.members_top
            )
            goal = max(goal, SUBPROBLEM_GAP * extremes.gap)
        goal *= 0.98  # A gap just over the goal must be over it in SMO's precision too.

        cdef double multipliers[2]
        cdef double* beta = <double*>reserve(&self.earlier, 2 * chosen.count * sizeof(double))
        cdef double* residual = beta + chosen.count
        for k in range(self.x.n_groups):
            multipliers[k] = multiplier(extremes, k)
        for k in range(chosen.count):
            beta[k], residual[k] = self.x.beta[chosen.members[k]], self.x.residual[chosen.members[k]]

        cdef double work_before = self.work()
        self.subproblem_work += scan_cost(active.count)
        if most_moving:
            self.run_active_set(kernel, chosen, most_moving, goal)
        else:
            self.run_smo(kernel, chosen, multipliers, self.is_ill_conditioned(extremes), goal)
        self.note_moves(kernel, chosen, beta)
        if not most_moving:  # The active-set method has kept these residuals in step.
            self.residuals.update_from_matrix(kernel, chosen, self.subproblem.matrix.rows)
        if size < active.count:
            self.residuals.update(kernel, without(active, chosen, chosen.members + chosen.count))
        cdef double gain = gain_since(self.x, chosen, beta, residual, multipliers)
        note_rate(&self.choice, most_moving > 0, gain / (self.work() - work_before))
        self.is_stuck &= not most_moving  # SMO may still find a way.
        self.n_rounds += 1
        return 0

    cdef int run_smo(
        self, Kernel kernel, Subset chosen, const double* multipliers, bint is_ill_conditioned, double goal
    ) except -1 nogil:
        cdef double relaxation = RELAXATION if is_ill_conditioned and self.x.count > TINY_PROBLEM else 1
        cdef int64_t limit = min(self.update_limit(chosen), 200_000_000 // chosen.count)  # SMO never sees Ctrl-C.
        self.subproblem_work += self.subproblem.matrix.load(self.worker, kernel, self.x, chosen)
        cdef int64_t updates = self.subproblem.solve(self.x, chosen, multipliers, relaxation, goal, limit)
        cdef Py_ssize_t n_rows = self.subproblem.matrix.size
        cdef double work = updates * pair_update_cost(kernel.loops.itemsize * n_rows)
        self.choice.slow_work += work if updates > SLOW_UPDATES * n_rows else 0
        self.size_limit = max(self.size_limit, 8.0 * updates)
        self.count_work(updates, work)
        return 0

    cdef int run_active_set(self, Kernel kernel, Subset chosen, Py_ssize_t most_moving, double goal) except -1 nogil:
        cdef Py_ssize_t spare = <Py_ssize_t>active_set_bytes(most_moving, chosen.count)
        self.subproblem_work += self.subproblem.matrix.load(self.worker, kernel, self.x, chosen, spare)
        cdef int64_t updates = self.active_set.solve(kernel, chosen, most_moving, goal, self.update_limit(chosen))
        self.choice.slow_work += self.active_set.work
        self.count_work(updates, self.active_set.work)
        return 0

    cdef int64_t update_limit(self, Subset chosen) noexcept nogil:
        cdef int64_t limit = SUBPROBLEM_UPDATES * max(chosen.count, <Py_ssize_t>SMALLEST_WORKING_SET)
        return min(limit, self.options.max_updates - self.updates)

    cdef void count_work(self, int64_t updates, double work) noexcept nogil:
        self.subproblem_work += work
        self.updates += updates
        atomic_add(&self.progress.n_updates, updates)

    cdef void note_moves(self, Kernel kernel, Subset moved, const double* before) noexcept nogil:
        cdef double total_magnitude = 0
        cdef Py_ssize_t k, v, n_free = 0
        cdef bint is_stuck = True
        for k in range(moved.count):
            v = moved.members[k]
            is_stuck &= self.x.beta[v] == before[k]
            total_magnitude += kernel.magnitude[self.x.row[v]] * is_free(self.x, v)
            n_free += is_free(self.x, v)
        self.is_stuck = is_stuck
        self.typical_magnitude = total_magnitude / max(n_free, 1)
        self.rule.update(moved, before)
        self.residuals.collect_changes(moved, before)
        self.residuals.add_drift(kernel)
