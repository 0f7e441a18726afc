from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from ..linalg.cholesky cimport cholesky_solve, entry_at, ridged_cholesky, triangle_bytes
from ..runtime.buffer cimport carve, carve_vector, vector_bytes
from ..runtime.costs cimport cholesky_cost, memory_cost, pivot_cost, scan_cost
from ..runtime.thread_pool cimport check_interrupt, is_overdue
from ..simd.loops cimport Loops, loops_for
from .variables cimport CAN_INCREASE, find_extremes, gain_since, is_free, lower, multiplier, update_state, upper


cdef enum:
    # A step takes so many violators, or this share of the free variables. Most of any more would go straight back.
    LEAST_VIOLATORS = 32
    MOST_CONSTRAINTS = 192  # After so many, a new factor is the cheaper way to go on.

cdef double VIOLATOR_SHARE = 0.15
# At a vertex, many violators can hold each other at their bounds. The worst alone is sure to move, so after a step
# without gain, only those count that are within this share of it.
cdef double NEARLY_WORST = 0.99


cdef double active_set_bytes(Py_ssize_t most, Py_ssize_t n_chosen) noexcept nogil:
    return triangle_bytes(most) + 64 + (MOST_CONSTRAINTS + 3) * vector_bytes(most) + 2 * vector_bytes(n_chosen)


cdef class ActiveSetMethod:
    def __cinit__(self, WorkingMatrix matrix, Residuals residuals):
        self.matrix, self.residuals = matrix, residuals

    cdef int64_t solve(self, Kernel kernel, Subset chosen, Py_ssize_t most, double goal, int64_t limit) except -1 nogil:
        cdef Py_ssize_t k
        cdef char* memory = self.matrix.spare
        self.x, self.work, self.stride = self.residuals.x, 0, vector_bytes(most) // sizeof(double)
        self.factor.values = <double*>carve(&memory, triangle_bytes(most))
        self.corrections = carve_vector(&memory, MOST_CONSTRAINTS * self.stride)
        self.direction = carve_vector(&memory, most)
        self.moving.members = <index*>carve_vector(&memory, most)
        self.places = <index*>carve_vector(&memory, most)
        self.before = carve_vector(&memory, chosen.count)
        cdef double* old_residual = carve_vector(&memory, chosen.count)

        cdef Extremes extremes = find_extremes(self.x, chosen)
        cdef int64_t updates = 0
        cdef int n_failures = 0
        while extremes.gap > goal and updates < limit and n_failures < 2:
            for k in range(chosen.count):
                self.before[k] = self.x.beta[chosen.members[k]]
                old_residual[k] = self.x.residual[chosen.members[k]]
            self.choose_moving(chosen, &extremes, most, goal, n_failures > 0)
            ridged_cholesky(self.residuals.worker, &self.factor, fill_matrix, <void*>self)
            self.walk()
            self.restore_sums(chosen)
            self.residuals.collect_changes(chosen, self.before)
            self.residuals.update_from_matrix(kernel, chosen, self.matrix.rows)
            if gain_since(self.x, chosen, self.before, old_residual, self.multipliers) > 0:
                n_failures = 0
                self.residuals.add_drift(kernel)
            else:  # The step was blocked, or rounding has spoilt it.
                n_failures += 1
                for k in range(chosen.count):
                    self.x.beta[chosen.members[k]], self.x.residual[chosen.members[k]] = self.before[k], old_residual[k]
                    update_state(self.x, chosen.members[k])
            extremes = find_extremes(self.x, chosen)
            updates += self.n_constraints + self.moving.count // 2
            self.work += cholesky_cost(self.moving.count, loops_for(sizeof(double)).lanes) + scan_cost(chosen.count)
            self.work += memory_cost(kernel.loops.itemsize * self.moving.count * self.matrix.size)
            self.work += self.n_constraints * pivot_cost(self.moving.count) / 2
            # Further steps could follow the errors of float32 to any size.
            if self.residuals.float32_noise(kernel, sqrt(self.diagonal)) > goal or is_overdue(self.residuals.worker):
                break
        return min(updates, limit)

    cdef void choose_moving(
        self, Subset chosen, const Extremes* extremes, Py_ssize_t most, double goal, bint only_worst
    ) noexcept nogil:
        """Take the free variables, and the worst violator in each direction from each of several stretches."""
        cdef Variables* x = self.x
        cdef Py_ssize_t k, v, row = 0, n_violators = 0, seen = 0
        cdef Py_ssize_t n_free[2]
        cdef Py_ssize_t worst[4]
        cdef int group, side
        memset(n_free, 0, sizeof(n_free))
        memset(self.multipliers, 0, sizeof(self.multipliers))
        for k in range(chosen.count):
            v = chosen.members[k]
            n_free[x.group[v]] += is_free(x, v)
            self.multipliers[x.group[v]] += x.residual[v] if is_free(x, v) else 0
        for group in range(x.n_groups):
            self.multipliers[group] = (
                self.multipliers[group] / n_free[group] if n_free[group] else multiplier(extremes, group)
            )
        cdef double least = goal / 4
        for k in range(chosen.count if only_worst else 0):
            least = max(least, NEARLY_WORST * violation(x, chosen.members[k], self.multipliers))
        for k in range(chosen.count):
            n_violators += violation(x, chosen.members[k], self.multipliers) > least

        cdef Py_ssize_t count = 0
        cdef double wanted = max(<double>LEAST_VIOLATORS, VIOLATOR_SHARE * extremes.n_free)
        cdef Py_ssize_t stretch = 1 + <Py_ssize_t>(2 * x.n_groups * n_violators / wanted)
        cdef double largest = 0, diagonal = 0, size
        if n_violators <= wanted:
            stretch = 1
        for side in range(4):
            worst[side] = -1
        for k in range(chosen.count):
            v = chosen.members[k]
            row += k == self.matrix.first[row + 1]
            size = violation(x, v, self.multipliers)
            side = 2 * x.group[v] + (x.state[v] & CAN_INCREASE != 0)
            if count < most and (is_free(x, v) or size > least and worst[side] < 0):
                if not is_free(x, v):
                    worst[side] = count
                self.moving.members[count], self.places[count] = v, row
                count += 1
            elif size > least and worst[side] >= 0:
                if size > violation(x, self.moving.members[worst[side]], self.multipliers):
                    self.moving.members[worst[side]], self.places[worst[side]] = v, row
            seen += size > least
            for side in range(4 if seen == stretch else 0):
                worst[side], seen = -1, 0
        self.moving.count = self.factor.size = count

        # With this ridge, a direction that has no curvature still runs to a bound if its slope matters.
        for k in range(count):
            largest = max(largest, fabs(x.bound[self.moving.members[k]]))
            diagonal += fabs(self.matrix.entry(self.places[k], self.places[k])) / count
        cdef double rounding = max(sqrt(count) * self.matrix.loops.epsilon, 1e3 * DBL_EPSILON)
        self.diagonal, self.ridge = diagonal, max(0.1 * goal / largest, diagonal * rounding)

    cdef int walk(self) except -1 nogil:
        cdef Variables* x = self.x
        cdef const index* members = self.moving.members
        cdef double* direction = self.direction
        cdef double* normal
        cdef double length, room
        cdef Py_ssize_t k, v, blocking, count = self.moving.count
        cdef bint has_members
        for k in range(count):
            direction[k] = x.residual[members[k]] - self.multipliers[x.group[members[k]]]
        cholesky_solve(self.factor, direction)
        self.n_constraints = 0
        for group in range(x.n_groups):
            normal, has_members = self.next_normal(), False
            for k in range(count):
                normal[k] = x.group[members[k]] == group
                has_members |= x.group[members[k]] == group
            if has_members:
                self.constrain(normal, -1 - group)

        while self.n_constraints < min(count, <Py_ssize_t>MOST_CONSTRAINTS):
            check_interrupt(self.residuals.worker)
            length, blocking = 1, -1
            for k in range(count):
                v = members[k]
                room = upper(x, v) - x.beta[v] if direction[k] > 0 else x.beta[v] - lower(x, v)
                if room < length * fabs(direction[k]):
                    length, blocking = room / fabs(direction[k]), k
            for k in range(count):
                v = members[k]
                x.beta[v] = min(max(x.beta[v] + length * direction[k], lower(x, v)), upper(x, v))
            if blocking < 0:
                break
            v = members[blocking]
            x.beta[v] = upper(x, v) if direction[blocking] > 0 else lower(x, v)
            for k in range(count):
                direction[k] *= 1 - length
            normal = self.next_normal()
            normal[blocking] = 1
            self.constrain(normal, blocking)
        for k in range(count):
            update_state(x, members[k])
        return 0

    cdef double* next_normal(self) noexcept nogil:
        return <double*>memset(self.corrections + self.n_constraints * self.stride, 0, self.stride * sizeof(double))

    cdef void constrain(self, double* normal, Py_ssize_t variable) noexcept nogil:
        """Keep the direction orthogonal to this normal. It is a variable's, or group (-1 - variable)'s."""
        cdef const Loops* loops = loops_for(sizeof(double))
        cdef const double* earlier
        cdef Py_ssize_t c, k, count = self.moving.count
        cholesky_solve(self.factor, normal)
        for c in range(self.n_constraints):
            earlier = self.corrections + c * self.stride
            loops.axpy(-along(self, earlier, variable), earlier, normal, count)
        cdef double pivot = along(self, normal, variable)
        cdef double scale = 1 / sqrt(pivot) if pivot > 0 else 0
        for k in range(count):
            normal[k] *= scale if self.places[k] >= 0 else 0
        loops.axpy(-along(self, self.direction, variable) * scale, normal, self.direction, count)
        if variable >= 0:
            self.direction[variable], self.places[variable] = 0, -1
        self.n_constraints += 1

    cdef void restore_sums(self, Subset chosen) noexcept nogil:
        """Free variables make up for what rounding did to the sum of each group."""
        cdef Variables* x = self.x
        cdef double excess[2]
        cdef double before
        cdef Py_ssize_t k, v
        excess[0] = excess[1] = 0
        for k in range(chosen.count):
            excess[x.group[chosen.members[k]]] += x.beta[chosen.members[k]] - self.before[k]
        for any_variable in range(2):
            for k in range(self.moving.count):
                v = self.moving.members[k]
                if is_free(x, v) or any_variable and fabs(excess[x.group[v]]) > 1e-14 * fabs(x.bound[v]):
                    before = x.beta[v]
                    x.beta[v] = min(max(before - excess[x.group[v]], lower(x, v)), upper(x, v))
                    excess[x.group[v]] += x.beta[v] - before
                    update_state(x, v)


cdef inline double along(ActiveSetMethod method, const double* vector, Py_ssize_t variable) noexcept nogil:
    """Return a vector's product with the normal of a constraint."""
    cdef double total = 0
    for k in range(method.moving.count if variable < 0 else 0):
        total += vector[k] if method.x.group[method.moving.members[k]] == -1 - variable else 0
    return total if variable < 0 else vector[variable]


cdef inline double violation(const Variables* x, Py_ssize_t v, const double* multipliers) noexcept nogil:
    """Return how much a variable wants to leave its bound."""
    cdef double excess = x.residual[v] - multipliers[x.group[v]]
    return -INFINITY if is_free(x, v) else excess if x.state[v] & CAN_INCREASE else -excess


cdef int fill_matrix(void* context) except -1 nogil:
    cdef Triangle factor = (<ActiveSetMethod>context).factor
    cdef const index* places = (<ActiveSetMethod>context).places
    cdef double* row
    cdef Py_ssize_t i, j
    memset(factor.values, 0, triangle_bytes(factor.size))
    for i in range(factor.size):
        row = entry_at(factor, i, i) - i
        for j in range(i, factor.size):
            row[j] = (<ActiveSetMethod>context).matrix.entry(places[i], places[j])
        row[i] += (<ActiveSetMethod>context).ridge
    return 0
