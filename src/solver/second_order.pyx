from libc.math cimport INFINITY, fabs, pow
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from ..runtime.buffer cimport carve, ceil_div, release, round_up
from ..runtime.costs cimport cholesky_cost, interior_point_cost, normal_matrix_cost
from ..runtime.thread_pool cimport is_overdue
from ..simd.loops cimport index
from .interior_point cimport allocate_interior_point, follow_central_path, interior_point_bytes
from .newton_system cimport newton_system_bytes
from .start cimport make_feasible
from .variables cimport CAN_INCREASE, Variables, is_free, lower, multiplier, objective, update_state, upper


# A step takes twice the variables that are within one gap of violating, and so many more.
cdef Py_ssize_t SPARE_VARIABLES = 1000
# A step gains little unless it has this many times the free variables.
cdef double BEYOND_FREE = 1.2
# After a restart, the descent can correct so many misjudged variables for each one that a wider band would have.
cdef double MISJUDGED_SHARE = 0.05


cdef class SecondOrderStep:
    def __cinit__(self, Decomposition descent, Kernel kernel, MemoryBudget budget):
        self.descent = descent
        self.kernel = kernel
        self.n_features = kernel.features(NULL, 0).points.n_features if kernel.features(NULL, 0).points else 0
        self.budget = budget
        self.system = NewtonSystem()

    def __dealloc__(self):
        release(&self.memory)

    cdef double first_cost(self) noexcept nogil:
        cdef Py_ssize_t count = self.descent.x.count, sample = self.sample_size()
        if 3 * sample < count:
            return 2 * self.cost(sample, sample)
        return self.cost(count, count)

    cdef bint take(self, const Extremes* extremes, double allowed, bint is_first) except -1 nogil:
        cdef double* urgency = self.descent.values_top
        cdef Py_ssize_t count = SPARE_VARIABLES + 2 * rank_variables(self.descent.x, extremes, urgency)
        count = min(count, self.descent.x.count)
        self.extremes = extremes[0]
        self.was_rejected = False
        self.descent.subproblem.matrix.give_back()
        try:
            if is_first and 3 * self.sample_size() < count and self.first_cost() <= allowed:
                return self.restart_from_sample(self.sample_size())
            return self.solve_most_urgent(urgency, count, allowed)
        finally:
            self.budget.give_back(&self.memory)

    cdef bint solve_most_urgent(self, const double* urgency, Py_ssize_t count, double allowed) except -1 nogil:
        """Try ever fewer variables until a step is affordable."""
        cdef double least = min(count, 2 + BEYOND_FREE * self.extremes.n_free)
        while count >= least:
            self.choose(urgency, count)
            if self.cost(count, self.n_rows) <= allowed:
                self.set_up()
                return self.improve()
            count //= 3
        return False

    cdef bint restart_from_sample(self, Py_ssize_t count) except -1 nogil:
        """This is the preprocessing of Portnoy and Koenker (1997), for linear problems with many rows.

        The solution for a sample of the rows tells at which bound most variables belong. Those are held
        there, and only the ones in a band around its margin are solved for. The band doubles while many
        outside it prove misjudged. The result replaces beta if it is better.
        """
        cdef Variables* x = self.descent.x
        cdef double* urgency = self.descent.values_top
        cdef double* old_beta = <double*>memcpy(urgency + x.count, x.beta, x.count * sizeof(double))
        cdef double excess, old_objective = objective(x)
        cdef Py_ssize_t k, v, row = 0, spacing = ceil_div(x.count, count)

        # One row is drawn from each stretch of `spacing`, at a varying place in case the data are periodic.
        for v in range(x.count):
            row += v > 0 and x.row[v] != x.row[v - 1]
            urgency[v] = (row + row // spacing) % spacing == 0
        self.choose(urgency, count)
        memset(x.beta, 0, x.count * sizeof(double))
        self.set_up()
        for k in range(count):
            self.point.bound[k] *= <double>x.count / count
        self.run()
        self.move_to(self.point.beta)
        self.descent.residuals.reset(self.kernel, self.descent.everything)

        for v in range(x.count):
            excess = x.residual[v] - self.system.multipliers()[x.group[v]]
            x.beta[v] = upper(x, v) if excess > 0 else lower(x, v)
            urgency[v] = -fabs(excess) if excess == excess else 0
        while True:
            self.choose(urgency, count)
            self.set_up()
            self.run()
            self.move_to(self.point.rounded)
            self.descent.residuals.reset(self.kernel, self.descent.everything)
            count *= 2
            if count > x.count or count_violators(x, self.system.multipliers()) < MISJUDGED_SHARE * count:
                break
            if self.cost(count, count) == INFINITY or is_overdue(self.descent.worker):
                break
        make_feasible(x)
        self.descent.residuals.reset(self.kernel, self.descent.everything)
        if not objective(x) < old_objective:
            memcpy(x.beta, old_beta, x.count * sizeof(double))
        return True

    cdef Py_ssize_t sample_size(self) noexcept nogil:
        """At this size, about as many rows are in doubt after the sample as were in it."""
        cdef double size = pow((self.n_features + 1.0) * self.descent.x.count, 2 / 3.0)
        return <Py_ssize_t>max(min(size, self.budget.largest / (1.5 * common_bytes(64) / 64)), SPARE_VARIABLES)

    cdef void choose(self, const double* urgency, Py_ssize_t count) noexcept nogil:
        """Choose the `count` most urgent variables."""
        cdef const Variables* x = self.descent.x
        cdef double threshold = -INFINITY
        cdef Py_ssize_t v, ties = count - find_threshold(urgency, x.count, count, &threshold)
        cdef index last_row = -1
        self.chosen = Subset(self.descent.members_top, 0)
        self.n_rows = 0
        for v in range(x.count):
            ties -= urgency[v] == threshold
            if urgency[v] > threshold or (urgency[v] == threshold and ties >= 0):
                self.chosen.members[self.chosen.count] = v
                self.chosen.count += 1
                self.n_rows += x.row[v] != last_row
                last_row = x.row[v]

    cdef double cost(self, Py_ssize_t count, Py_ssize_t n_rows) noexcept nogil:
        cdef double lanes = self.kernel.loops.lanes, rank = self.n_features
        if common_bytes(count) + newton_system_bytes(n_rows, self.n_features) > self.budget.largest:
            return INFINITY
        return interior_point_cost(count, normal_matrix_cost(n_rows, rank, lanes) + cholesky_cost(rank, lanes))

    cdef int set_up(self) except -1 nogil:
        """Describe the chosen variables in fresh memory."""
        cdef const Variables* x = self.descent.x
        cdef Selection* selection = &self.selection
        cdef Py_ssize_t k, v, count = self.chosen.count, n_rows = 0
        cdef Py_ssize_t n_bytes = <Py_ssize_t>(common_bytes(count) + newton_system_bytes(self.n_rows, self.n_features))
        cdef char* memory = <char*>self.budget.acquire(self.descent.worker, &self.memory, n_bytes)
        self.point = allocate_interior_point(count, &memory)
        selection.count = count
        selection.n_rows = self.n_rows
        selection.n_groups = x.n_groups
        selection.group = <uint8_t*>carve(&memory, count)
        selection.place = <index*>carve(&memory, count * sizeof(index))
        selection.rows = <index*>carve(&memory, count * sizeof(index))
        for k in range(x.n_groups):
            selection.totals[k] = x.totals[k]
        for v in range(x.count):
            selection.totals[x.group[v]] -= x.beta[v]
        for k in range(count):
            v = self.chosen.members[k]
            n_rows += k == 0 or x.row[v] != selection.rows[n_rows - 1]
            selection.rows[n_rows - 1] = x.row[v]
            selection.place[k] = n_rows - 1
            selection.group[k] = x.group[v]
            selection.totals[x.group[v]] += x.beta[v]
            self.point.bound[k] = x.bound[v]
        self.system.set_up(self.descent.worker, self.selection, self.kernel.features(selection.rows, n_rows), memory)
        return 0

    cdef int run(self) except -1 nogil:
        """Solve the chosen variables' own problem. Its target is their residuals when their betas are zero."""
        cdef Variables* x = self.descent.x
        cdef Py_ssize_t k
        for k in range(self.chosen.count):
            x.beta[self.chosen.members[k]] = 0
        self.descent.residuals.recompute(self.kernel, self.descent.everything, self.chosen)
        for k in range(self.chosen.count):
            self.point.target[k] = x.residual[self.chosen.members[k]]
        return follow_central_path(&self.point, self.system, self.descent.rule.tolerance.least_margin)

    cdef bint improve(self) except -1 nogil:
        """Accept the rounded solution, or else the interior one, unless it raises the objective."""
        cdef Variables* x = self.descent.x
        cdef const index* members = self.chosen.members
        cdef double* old_beta = self.descent.values_top
        cdef double* old_residual = self.point.theta
        cdef double* proposal
        cdef double change, slope, gain, distance
        cdef Py_ssize_t k, count = self.chosen.count
        for k in range(count):
            old_beta[k] = x.beta[members[k]]
        self.run()
        self.move_to(old_beta)
        for k in range(count):
            old_residual[k] = x.residual[members[k]]
        for attempt in range(0 if is_overdue(self.descent.worker) else 2):  # An unfinished run is not feasible.
            proposal = self.point.beta if attempt else self.point.rounded
            self.move_to(proposal)
            gain = distance = 0
            for k in range(count):
                change = proposal[k] - old_beta[k]
                slope = (old_residual[k] + x.residual[members[k]]) / 2
                gain += change * (slope - multiplier(&self.extremes, x.group[members[k]]))
                distance += fabs(change)
            if gain > -self.descent.rule.rounding() * distance:
                return True
        self.move_to(old_beta)
        self.was_rejected = True
        return False

    cdef int move_to(self, const double* beta) except -1 nogil:
        """Give the chosen variables these values, and their residuals."""
        cdef Variables* x = self.descent.x
        cdef Py_ssize_t k, v
        for k in range(self.chosen.count):
            v = self.chosen.members[k]
            x.beta[v] = beta[k]
            x.residual[v] = self.point.target[k]
            update_state(x, v)
        self.descent.residuals.collect_changes(self.chosen, NULL)
        return self.descent.residuals.update(self.kernel, self.chosen)


cdef double common_bytes(Py_ssize_t count) noexcept nogil:
    return interior_point_bytes(count) + round_up(count, 64) * (1 + 2 * sizeof(index))


cdef Py_ssize_t rank_variables(const Variables* x, const Extremes* extremes, double* urgency) noexcept nogil:
    """A variable is the more urgent the more it wants to leave its bound. Return how many are within a gap of that."""
    cdef Py_ssize_t v, count = 0
    cdef double excess
    for v in range(x.count):
        excess = x.residual[v] - multiplier(extremes, x.group[v])
        urgency[v] = INFINITY if is_free(x, v) else excess if x.state[v] & CAN_INCREASE else -excess
        count += urgency[v] > -extremes.gap
    return count


cdef Py_ssize_t count_violators(const Variables* x, const double* multipliers) noexcept nogil:
    """Count the variables that are not at the bound to which their residual points."""
    cdef Py_ssize_t v, count = 0
    cdef double excess
    for v in range(x.count):
        excess = x.residual[v] - multipliers[x.group[v]]
        count += not (x.beta[v] == upper(x, v) and excess >= 0 or x.beta[v] == lower(x, v) and excess <= 0)
    return count


cdef Py_ssize_t find_threshold(const double* values, Py_ssize_t size, Py_ssize_t count, double* out) noexcept nogil:
    """Find the `count`th largest value, by trying values as pivots. Return how many values are larger."""
    cdef double low = -INFINITY, high = INFINITY
    cdef Py_ssize_t v, n_larger = 0, n_equal
    if count == size:
        return size
    for trial in range(-1, size):
        # The stride is a prime, so the trials visit the values in no particular order.
        out[0] = INFINITY if trial < 0 else values[trial * <Py_ssize_t>2_147_483_647 % size]
        if trial >= 0 and not low < out[0] < high:
            continue
        n_larger = n_equal = 0
        for v in range(size):
            n_larger += values[v] > out[0]
            n_equal += values[v] == out[0]
        if n_larger >= count:
            low = out[0]
        elif n_larger + n_equal < count:
            high = out[0]
        else:
            break
    return n_larger
