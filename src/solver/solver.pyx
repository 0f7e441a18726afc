from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, log
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from ..kernels.rounding cimport Float32Errors
from ..runtime.buffer cimport release, reserve
from ..runtime.costs cimport coordinate_cost, memory_cost
from ..runtime.memory_budget cimport MemoryBudget
from .coordinate_start cimport descend_on_weights
from .decomposition cimport TINY_PROBLEM, Options
from .residuals cimport Residuals
from .start cimport make_feasible, start_scale
from .stopping cimport MAX_ITER, STALLED, TIME_LIMIT, StoppingRule, margin_of
from .subproblem cimport Subproblem
from .variables cimport find_extremes, multiplier, objective, primal_multiplier
from .working_matrix cimport WorkingMatrix

# Residuals within this factor of 1 leave room in float32 for the kernel's own scale.
cdef double FLOAT32_RANGE = 1e15

# The first run of the descent may cost this much, plus four whole kernel matrices.
cdef double LEAST_WORK = 1e7
# It also gets so many updates for each variable. A problem that needs fewer is large, but not ill-conditioned.
cdef int64_t LEAST_UPDATES = 8
# With the linear kernel the cost of an interior-point step is known, and the first run gets this share of it.
cdef double LINEAR_SHARE = 0.4
# With more features than this, it starts with up to so many epochs of coordinate descent.
cdef Py_ssize_t FEW_FEATURES = 200
cdef double EPOCHS = 100
# A step may cost as much as the descent is expected to need, but no more than so many of its runs.
cdef double MOST_RUNS = 64

# A fit has stalled when its work has grown by this factor without halving the gap,
# and without improving the objective by LEAST_PROGRESS of itself.
cdef double STALLED_AFTER = 8
cdef double LEAST_PROGRESS = 1e-4
# Where the interior point or the active-set method fails, as with an indefinite kernel, SMO must finish alone.
cdef double LEAST_PROGRESS_ALONE = 1e-2


cdef class Solver:
    def __cinit__(
        self, Kernel exact, Kernel float32, Float32Errors errors, Options options, MemoryBudget budget, progress
    ):
        self.exact = exact
        self.float32 = exact if float32 is None else float32
        subproblem = Subproblem(WorkingMatrix(budget, options.keeps_values))
        self.descent = Decomposition(options, Residuals(errors), StoppingRule(exact), subproblem, progress)
        self.certificate = Certificate(self.descent, exact, errors)
        self.second_order = SecondOrderStep(self.descent, exact, budget)

    def __dealloc__(self):
        release(&self.arrays)

    cdef int solve(
        self, Worker* worker, Variables x, Tolerance tolerance, bint follows, Outcome* outcome
    ) except -1 nogil:
        cdef Variables last = self.x
        self.x = x
        self.x.residual = <double*>reserve(&self.arrays, x.count * (sizeof(double) + sizeof(uint8_t)))
        self.x.state = <uint8_t*>(self.x.residual + x.count)
        self.descent.attach(worker, &self.x)
        cdef void* kernel = <void*>self.float32 if self.suits_float32(tolerance) else <void*>self.exact
        if follows:
            self.follow(<Kernel>kernel, &last, tolerance.tol)
        else:
            self.start(<Kernel>kernel)
        self.descent.rule.attach(&self.x, tolerance)
        self.alternate(<Kernel>kernel)

        cdef Extremes ends = self.extremes
        memset(outcome, 0, sizeof(Outcome))
        outcome.status = self.status()
        for group in range(x.n_groups):
            if outcome.status == TIME_LIMIT:
                ends.max_up[group] = ends.min_low[group] = primal_multiplier(&self.x, &self.extremes, group)
            outcome.max_up[group] = ends.max_up[group]
            outcome.min_low[group] = ends.min_low[group]
            outcome.multiplier[group] = multiplier(&ends, group)
        outcome.margin = margin_of(&ends) if x.n_groups == 2 else 0
        outcome.gap = self.descent.progress.gap = self.extremes.gap
        outcome.tol = self.descent.rule.tol(&self.extremes)
        outcome.rounding = self.descent.rule.rounding()
        outcome.updates = self.descent.updates
        return 0

    cdef bint suits_float32(self, Tolerance tolerance) noexcept nogil:
        cdef double largest = max(fabs(self.x.totals[0]), largest_target(&self.x))
        cdef bint is_in_range = min(tolerance.tol, largest) > 1 / FLOAT32_RANGE and largest < FLOAT32_RANGE
        # The smaller pairs and folds of such a fit use the float32 values that it keeps for the larger ones.
        return is_in_range and (self.x.count > TINY_PROBLEM or self.descent.options.expects_dense_solution)

    cdef int start(self, Kernel kernel) except -1 nogil:
        cdef double scale = start_scale(&self.x)
        for v in range(self.x.count):
            self.x.beta[v] *= scale
        make_feasible(&self.x)
        self.target_rounding = 0
        return self.descent.start(kernel)

    cdef int follow(self, Kernel kernel, const Variables* last, double tol) except -1 nogil:
        """Start from a multiple of the last solution, whose residuals need no kernel values."""
        cdef Variables* x = &self.x
        cdef Py_ssize_t v
        memcpy(x.beta, last.beta, x.count * sizeof(double))
        cdef double scale = start_scale(x)
        # Each of about a hundred updates may have rounded a residual that is of the size of its target.
        self.target_rounding = scale * (self.target_rounding + 100 * DBL_EPSILON * largest_target(last))
        cdef bint is_too_rough = kernel is self.exact and self.descent.residuals.drift.float32_total != 0
        if is_too_rough or not self.target_rounding < 1e-3 * tol:
            return self.start(kernel)
        for v in range(x.count):
            x.residual[v] += x.target[v] - last.target[v]
        self.descent.residuals.rescale(scale)

        cdef double* before = <double*>memcpy(self.descent.values_top, x.beta, x.count * sizeof(double))
        make_feasible(x)
        for v in range(x.count):  # Only the rounding of the scale has kept these variables from their bounds.
            if fabs(x.beta[v] - before[v]) <= 4 * DBL_EPSILON * fabs(before[v]):
                before[v] = x.beta[v]
        self.descent.residuals.collect_changes(self.descent.everything, before)
        self.descent.residuals.add_drift(kernel)
        return self.descent.residuals.update(kernel, self.descent.everything)

    cdef int alternate(self, Kernel kernel) except -1 nogil:
        """Alternate the descent and interior-point steps until the problem is solved, or has stalled."""
        cdef double size = self.x.count
        cdef double work = LEAST_WORK + 4 * size * size * max(kernel.value_cost, memory_cost(sizeof(float)))
        cdef double earlier_gap = find_extremes(&self.x, self.descent.everything).gap
        self.descent.least_updates = LEAST_UPDATES * self.x.count
        if self.second_order.n_features:
            work = min(work, LINEAR_SHARE * self.second_order.first_cost())
            self.descent.least_updates = 0
            self.try_coordinates(kernel, work)
        self.run_descent(kernel, work)
        self.descent.least_updates = 0
        self.second_order.was_rejected = False

        cdef double spent = work, spent_at_progress = work
        cdef double best_gap = INFINITY, best_objective = INFINITY, least_progress = 0, value, allowed
        cdef bint is_alone
        while self.status() == STALLED:
            value = objective(&self.x)
            if self.extremes.gap < best_gap / 2 or value < best_objective - least_progress * fabs(value):
                best_gap = min(best_gap, self.extremes.gap)
                best_objective = min(best_objective, value)
                spent_at_progress = spent
            elif spent > STALLED_AFTER * max(spent_at_progress, LEAST_WORK):
                break
            allowed = max(self.remaining_work(work, earlier_gap), 2 * work / LINEAR_SHARE)
            earlier_gap = self.extremes.gap
            if self.second_order.n_features and self.second_order.take(&self.extremes, allowed, spent == work):
                # The descent has only to finish, or to find the variables that the step lacked.
                make_feasible(&self.x)
                self.descent.residuals.reset(self.exact, self.descent.everything)
                self.descent.rule.measure()
                work *= 1.3
                self.run_descent(self.exact, work / 2)
            else:
                work *= 2
                self.run_descent(kernel, work)
            spent += work
            is_alone = self.second_order.was_rejected or self.descent.choice.active_set_rate < 0
            least_progress = LEAST_PROGRESS_ALONE if is_alone else LEAST_PROGRESS
        return 0

    cdef int try_coordinates(self, Kernel kernel, double allowed) except -1 nogil:
        """They serve where the interior point has too many features, and the kernel matrix too many rows."""
        cdef double size = self.x.count, work = EPOCHS * size * coordinate_cost(kernel.features(NULL, 0).mean_length)
        cdef bint is_large = self.second_order.n_features > FEW_FEATURES and kernel.value_cost * size**2 / 4 > work
        if is_large and self.x.n_groups == 1:
            descend_on_weights(self.descent, kernel, min(work, allowed))
            self.descent.residuals.reset(kernel, self.descent.everything)
            self.descent.rule.measure()
        return 0

    cdef double remaining_work(self, double work, double earlier_gap) noexcept nogil:
        """Estimate what the descent would still need, from how far its gap fell with the last `work`.

        A slow descent keeps slowing down, so the estimate is more than a steady rate would give.
        """
        cdef double gap = self.extremes.gap, runs = MOST_RUNS
        if gap < earlier_gap:
            runs = log(gap / self.descent.rule.goal(&self.extremes)) / log(earlier_gap / gap)
        return work * min(max(runs, 1.0) ** 1.5, MOST_RUNS)

    cdef int run_descent(self, Kernel kernel, double work) except -1 nogil:
        self.descent.work_limit = self.descent.work() + work
        self.descent.minimize(kernel)
        if self.descent.is_out_of_time():
            self.descent.wind_up(kernel)
        return self.certificate.certify(kernel, &self.extremes)

    cdef int status(self) except -1 nogil:
        if self.descent.updates >= self.descent.options.max_updates:
            return self.descent.rule.status(&self.extremes, MAX_ITER)
        return self.descent.rule.status(&self.extremes, TIME_LIMIT if self.descent.is_out_of_time() else STALLED)


cdef double largest_target(const Variables* x) noexcept nogil:
    cdef double largest = 0
    for v in range(x.count):
        largest = max(largest, fabs(x.target[v]))
    return largest
