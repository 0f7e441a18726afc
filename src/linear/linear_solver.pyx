from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy, memset

from ..runtime.buffer cimport release
from ..runtime.costs cimport THREAD_COST, coordinate_cost, row_product_cost, scan_cost
from ..runtime.thread_pool cimport is_overdue
from .design cimport DesignMatrix
from .dual_descent cimport dual_step, start_dual
from .duality_gap cimport complete, measure
from .hessian cimport solving_cost
from .line_search cimport search_line
from .loss cimport loss_at, row_loss
from .newton cimport newton_step
from .problem cimport DUAL_DESCENT, NEWTON, PROXIMAL_NEWTON
from .proximal_newton cimport proximal_newton_step
from .smoothing cimport adapt_smoothing, follow_values, start_smoothing

import numpy as np

cdef double SAFETY = 0.1  # The solver aims at this share of tol, because the weights' error is only the gap's root.
cdef double ROUNDING = 16 * DBL_EPSILON  # A smaller share of the objective cannot be resolved.
cdef double REDUCTION = 0.02  # A descent on one working set reduces its gap to this share.
cdef double FEW_EPOCHS = 10  # Coordinate descent is never done in fewer.
cdef double SQUARED_STEPS = 8, KINKED_STEPS = 25  # Newton's method takes about so many, by the kind of loss.
cdef int MOST_IDLE = 20
cdef int LEAST_STEPS = 3  # Even after the time limit a problem gets so many, so that it has a usable solution.


cdef class LinearSolver:
    def __cinit__(
        self, DesignMatrix design, const double[::1] norms, settings, MemoryBudget copies, MemoryBudget factors
    ):
        cdef double[:, ::1] by_row = np.empty((4, design.x.count))
        cdef double[:, ::1] by_feature = np.empty((3, design.x.width))
        self.arrays = design, norms, by_row, by_feature
        self.tol, self.max_iter, self.is_l1 = settings.tol, settings.max_iter, settings.is_l1
        self.copies, self.factors = copies, factors
        self.p.x = &design.x
        self.p.norms = &norms[0]
        self.p.values = &by_row[0, 0]
        self.p.new_values = &by_row[1, 0]
        self.p.beta = &by_row[2, 0]
        self.p.multipliers = &by_row[3, 0]
        self.p.step = &by_feature[0, 0]
        self.p.w = &by_feature[2, 0]
        self.best_w = &by_feature[1, 0]

    def __dealloc__(self):
        release(&self.p.scratch)

    cdef void begin(
        self, Loss loss, double* result, Py_ssize_t step, double* best_beta, bint is_at_zero
    ) noexcept nogil:
        cdef Problem* p = &self.p
        cdef double total = 0, epoch_cost = p.x.count * coordinate_cost(p.x.mean_length)
        p.loss = loss
        self.result, self.result_step = result, step
        for j in range(p.x.width):
            p.w[j] = 0 if is_at_zero else result[j * step]
        p.needs_cholesky = False
        p.method = PROXIMAL_NEWTON if self.is_l1 else DUAL_DESCENT
        memset(&p.programme, 0, sizeof(p.programme))
        memset(p.beta, 0, p.x.count * sizeof(double))
        for i in range(p.x.count):
            total += loss_at(row_loss(&loss, i), loss.is_squared, 0)
        self.best_beta, self.zero_objective = best_beta, total
        if p.method == DUAL_DESCENT and self.newton_cost(p.x.count) < FEW_EPOCHS * epoch_cost:
            p.method = NEWTON
        self.needs_beta = p.method == DUAL_DESCENT and not is_at_zero
        if p.method != DUAL_DESCENT or self.needs_beta:
            start_smoothing(p, is_at_zero)
        self.is_at_zero, self.has_stepped, self.is_finished = is_at_zero, False, False
        self.least_primal, self.largest_dual, self.least_estimate = INFINITY, 0, INFINITY
        self.cost, self.n_idle, self.n_steps = 0, 0, 0

    cdef int advance(self, Worker* worker) except -1 nogil:
        cdef Problem* p = &self.p
        cdef bint has_stepped = self.has_stepped
        cdef double length = 1
        p.worker = worker
        if has_stepped:
            length = search_line(p)
        else:
            p.values, p.new_values = p.new_values, p.values
        self.has_stepped = False
        self.cost += p.x.count * row_product_cost(p.x.mean_length) + scan_cost(p.x.count + p.x.width)
        if p.method != DUAL_DESCENT or self.needs_beta:
            follow_values(p)

        cdef Certificate certificate = measure(p)
        if self.n_steps == 0 and not self.is_at_zero and not certificate.primal <= self.zero_objective:
            self.begin(p.loss, self.result, self.result_step, self.best_beta, True)  # Zero is the better start.
            return 0
        cdef double goal = self.goal(&certificate)
        cdef bint is_last = self.n_steps >= self.max_iter or self.n_idle >= MOST_IDLE or not isfinite(goal)
        is_last |= self.n_steps >= LEAST_STEPS and is_overdue(worker)
        if has_stepped and not is_last and adapt_smoothing(p, length, certificate.row_gap, goal / 2):
            certificate = measure(p)
        if p.method != DUAL_DESCENT or certificate.row_gap <= max(goal, self.tol * certificate.primal) or is_last:
            complete(p, &certificate)
        self.record(&certificate, -p.slope * length if has_stepped else 0)
        if self.gap > goal and not is_last:
            return self.step(&certificate, goal)
        self.is_finished = length == 1  # Otherwise the values are interpolated, and the next round confirms them.
        cdef const double* w = self.best_w if self.least_primal < certificate.primal * (1 - ROUNDING) else p.w
        if self.is_finished:
            for j in range(p.x.width):
                self.result[j * self.result_step] = w[j]
        return 0

    cdef double descent_budget(self) noexcept nogil:
        cdef const Problem* p = &self.p
        cdef Py_ssize_t i, n_support = 0
        for i in range(p.x.count):
            n_support += p.beta[i] != 0
        return (SQUARED_STEPS if p.loss.is_squared else KINKED_STEPS) * self.newton_cost(n_support or p.x.count)

    cdef double newton_cost(self, double n_rows) noexcept nogil:
        """Return the cost of one step, if so many rows have a loss."""
        cdef double passes = (self.p.x.count + n_rows) * row_product_cost(self.p.x.mean_length)
        return passes + solving_cost(self.p.x, n_rows, self.factors)

    cdef double goal(self, const Certificate* certificate) noexcept nogil:
        """Return the gap at which to stop.

        A tiny C or a far outlier makes most of the objective a constant, so the gap must also be small beside
        the gain over w = 0. A fit that has cost next to nothing goes on to the limit of float64.
        """
        cdef double primal = min(certificate.primal, self.least_primal), floor = ROUNDING * primal
        if not isfinite(floor) or (self.cost + self.p.programme.cost < THREAD_COST and self.n_idle < MOST_IDLE // 4):
            return floor
        return max(floor, SAFETY * self.tol * min(primal, self.zero_objective - primal))

    cdef void record(self, const Certificate* certificate, double gain) noexcept nogil:
        """Keep the best weights and the best dual bound, which may come from different rounds."""
        cdef double primal = certificate.primal, rounding = ROUNDING * primal
        cdef double estimate = certificate.gap if certificate.pull else certificate.row_gap
        self.n_idle += 1
        if estimate < 0.9 * self.least_estimate or max(gain, self.least_primal - primal) > 1000 * rounding:
            self.n_idle = 0
            self.least_estimate = min(self.least_estimate, estimate)
        if primal < self.least_primal:
            self.least_primal = primal
            memcpy(self.best_w, self.p.w, self.p.x.width * sizeof(double))
        if primal - certificate.gap > max(self.largest_dual, primal / 2):  # A larger gap would cancel its digits.
            self.largest_dual = primal - certificate.gap
            if self.best_beta:
                memcpy(self.best_beta, self.p.beta, self.p.x.count * sizeof(double))
        self.gap = max(0.0, min(certificate.gap, self.least_primal * (1 + ROUNDING) - self.largest_dual))
        self.estimate = min(self.gap, estimate)

    cdef int step(self, const Certificate* certificate, double goal) except -1 nogil:
        cdef Problem* p = &self.p
        cdef bint is_at_zero = self.is_at_zero
        cdef double budget = self.descent_budget() - self.cost if p.method == DUAL_DESCENT else INFINITY
        if self.needs_beta:
            self.needs_beta = False
            return start_dual(p)
        if p.programme.cost >= budget:
            p.method = NEWTON
            self.least_estimate = INFINITY
            start_smoothing(p, is_at_zero)
            return 0
        self.is_at_zero = False
        self.n_steps += 1
        if p.method == DUAL_DESCENT:
            # A slow descent comes back now and then, because its working set may be the wrong one.
            budget = min(budget, 2 * p.programme.cost + 5 * FEW_EPOCHS * self.cost)
            return dual_step(p, self.factors, max(goal / 2, REDUCTION * certificate.row_gap), budget, is_at_zero)
        if p.method == NEWTON:
            self.cost += newton_step(p, certificate.pull, self.factors)
        else:
            proximal_newton_step(p, certificate.pull, self.copies, self.factors)
        for j in range(p.x.width):
            p.w[j] += p.step[j]
        self.has_stepped = True
        return 0
