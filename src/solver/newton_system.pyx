from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from ..linalg.cholesky cimport BAND, cholesky_solve, entry_at, ridged_cholesky, stride_at, triangle_bytes
from ..linalg.products cimport gram, gram_bytes, multiply, multiply_transposed
from ..runtime.buffer cimport carve, round_up
from ..simd.loops cimport PADDING


cdef inline Py_ssize_t vector_bytes(Py_ssize_t count) noexcept nogil:
    return round_up(count, PADDING) * sizeof(double)


cdef inline double* carve_vector(char** memory, Py_ssize_t count) noexcept nogil:
    return <double*>carve(memory, vector_bytes(count))


cdef int fill_system(void* system) except -1 nogil:
    return (<NewtonSystem>system).fill_matrix()


cdef class NewtonSystem:
    cdef void attach(self, Worker* worker, Selection x, Py_ssize_t n_unknowns, char** memory) noexcept nogil:
        self.worker = worker
        self.x = x
        self.n_unknowns = n_unknowns
        self.by_row = carve_vector(memory, x.n_rows)
        self.unknowns = <double*>memset(carve_vector(memory, n_unknowns), 0, n_unknowns * sizeof(double))
        self.d_unknowns = carve_vector(memory, n_unknowns)
        self.imbalance = carve_vector(memory, n_unknowns)

    cdef double* multipliers(self) noexcept nogil:
        return self.unknowns + self.n_unknowns - self.x.n_groups

    cdef void sum_by_row(self, const double* values, const double* factors, double* by_group) noexcept nogil:
        """Sum values * factors, or the values alone, over each row into `by_row`, and over each group."""
        cdef double term, total = 0, second = 0
        cdef Py_ssize_t v
        memset(self.by_row, 0, self.x.n_rows * sizeof(double))
        for v in range(self.x.count):
            term = values[v] * factors[v] if factors else values[v]
            self.by_row[self.x.place[v]] += term
            total += 0 if self.x.group[v] else term
            second += term if self.x.group[v] else 0
        by_group[0] = total
        if self.x.n_groups == 2:
            by_group[1] = second

    cdef int factorize(self, const double* theta) except -1 nogil:
        self.theta = theta
        return ridged_cholesky(self.worker, &self.matrix, fill_system, <void*>self)

    cdef void advance(self, double length) noexcept nogil:
        for i in range(self.n_unknowns):
            self.unknowns[i] += length * self.d_unknowns[i]

    cdef int evaluate(self, const double* beta, double* out) except -1 nogil:
        raise NotImplementedError

    cdef int fill_matrix(self) except -1 nogil:
        raise NotImplementedError

    cdef int solve(self, const double* right, double* d_beta) except -1 nogil:
        raise NotImplementedError


cdef double kernel_system_bytes(Py_ssize_t count, Py_ssize_t n_rows) noexcept nogil:
    return triangle_bytes(n_rows) + 4 * vector_bytes(n_rows) + 2 * vector_bytes(count) + 3 * vector_bytes(2)


cdef class KernelSystem(NewtonSystem):
    def __cinit__(self, Kernel kernel):
        self.kernel = kernel

    cdef void set_up(self, Worker* worker, Selection x, char* memory) noexcept nogil:
        self.attach(worker, x, x.n_groups, &memory)
        self.moving_rows = <index*>carve_vector(&memory, x.n_rows)
        self.row_theta = carve_vector(&memory, x.n_rows)
        self.row_values = carve_vector(&memory, x.n_rows)
        for group in range(2):
            self.per_multiplier[group] = carve_vector(&memory, x.count)
        self.matrix.values = <double*>memory

    cdef int evaluate(self, const double* beta, double* out) except -1 nogil:
        cdef Selection* x = &self.x
        self.sum_by_row(beta, NULL, self.imbalance)
        for group in range(x.n_groups):
            self.imbalance[group] -= x.totals[group]
        self.kernel.apply(self.worker, x.rows, self.by_row, x.n_rows, x.rows, x.n_rows, self.row_values)
        for v in range(x.count):
            out[v] = self.row_values[x.place[v]] + self.unknowns[x.group[v]]
        return 0

    cdef int fill_matrix(self) except -1 nogil:
        """Only the rows that move are in the matrix."""
        cdef double unused[2]
        cdef Py_ssize_t r, top = 0, size = 0
        self.sum_by_row(self.theta, NULL, unused)
        memcpy(self.row_theta, self.by_row, self.x.n_rows * sizeof(double))
        for r in range(self.x.n_rows):
            self.moving_rows[size] = self.x.rows[r]
            self.row_values[size] = self.row_theta[r]
            size += self.row_theta[r] > 0
        self.matrix.size = size
        while top < size:
            self.kernel.submatrix(
                self.worker, self.moving_rows + top, min(<Py_ssize_t>BAND, size - top), self.moving_rows + top,
                size - top, entry_at(self.matrix, top, top), stride_at(size, top),
            )
            top += BAND
        for r in range(size):
            entry_at(self.matrix, r, r)[0] += 1 / self.row_values[r]
        return 0

    cdef int factorize(self, const double* theta) except -1 nogil:
        NewtonSystem.factorize(self, theta)
        for group in range(self.x.n_groups):
            for v in range(self.x.count):
                self.per_multiplier[group][v] = self.x.group[v] == group
            self.solve_unconstrained(self.per_multiplier[group], self.per_multiplier[group])
        return 0

    cdef void solve_unconstrained(self, const double* right, double* out) noexcept nogil:
        """Solve (K + diag(1 / theta)) out = right. The two may be one array.

        A row's variables share its total change in proportion to theta. They also trade with each
        other, which K does not see, according to the difference of their right-hand sides.
        """
        cdef const double* theta = self.theta
        cdef double unused[2]
        cdef double trade
        cdef Py_ssize_t r, v = 0, size = 0
        self.sum_by_row(right, theta, unused)
        for r in range(self.x.n_rows):
            if self.row_theta[r] > 0:
                self.row_values[size] = self.by_row[r] / self.row_theta[r]
                size += 1
        cholesky_solve(self.matrix, self.row_values)
        for r in range(self.x.n_rows - 1, -1, -1):
            size -= self.row_theta[r] > 0
            self.by_row[r] = self.row_values[size] / self.row_theta[r] if self.row_theta[r] > 0 else 0
        while v < self.x.count:
            r = self.x.place[v]
            if v + 1 < self.x.count and self.x.place[v + 1] == r and self.row_theta[r] > 0:
                trade = theta[v] / self.row_theta[r] * theta[v + 1] * (right[v] - right[v + 1])
                out[v] = theta[v] * self.by_row[r] + trade
                out[v + 1] = theta[v + 1] * self.by_row[r] - trade
                v += 2
            else:
                out[v] = theta[v] * self.by_row[r]
                v += 1

    cdef int solve(self, const double* right, double* d_beta) except -1 nogil:
        """The multipliers come from the Schur complement A' (K + diag(1 / theta))^-1 A, which has two rows at most."""
        cdef double schur[2][2]
        cdef double excess[2]
        cdef double* d_b = self.d_unknowns
        cdef int n_groups = self.x.n_groups
        memset(schur, 0, sizeof(schur))
        excess[1] = 0
        self.solve_unconstrained(right, d_beta)
        self.sum_by_row(d_beta, NULL, excess)
        for group in range(n_groups):
            self.sum_by_row(self.per_multiplier[group], NULL, schur[group])
            excess[group] += self.imbalance[group]
        # A group in which nothing moves keeps its multiplier.
        cdef double factor = schur[0][1] / schur[0][0] if schur[0][0] > 0 else 0
        cdef double pivot = max(schur[1][1] - factor * schur[0][1], DBL_EPSILON * schur[1][1])
        d_b[1] = (excess[1] - factor * excess[0]) / pivot if pivot > 0 else 0
        d_b[0] = excess[0] / schur[0][0] - factor * d_b[1] if schur[0][0] > 0 else 0
        for group in range(n_groups):
            for v in range(self.x.count):
                d_beta[v] -= d_b[group] * self.per_multiplier[group][v]
        return 0


cdef double low_rank_system_bytes(Py_ssize_t n_rows, Py_ssize_t rank) noexcept nogil:
    return gram_bytes(rank + 2) + 3 * vector_bytes(n_rows) + 3 * vector_bytes(rank + 2)


cdef class LowRankSystem(NewtonSystem):
    """With M = [Z, A] and u = (w, b), the values are M u, and the constraints are M' beta = (w, totals)."""

    cdef void set_up(self, Worker* worker, Selection x, RowMatrix z, char* memory) noexcept nogil:
        self.attach(worker, x, z.points.n_features + x.n_groups, &memory)
        self.z = z
        for group in range(2):
            self.extra_columns[group] = carve_vector(&memory, x.n_rows)
        self.matrix = Triangle(<double*>memory, self.n_unknowns)

    cdef int times(self, const double* unknowns, double* out) except -1 nogil:
        cdef const double* b = unknowns + self.z.points.n_features
        multiply(self.worker, self.z, unknowns, self.by_row)
        for v in range(self.x.count):
            out[v] = self.by_row[self.x.place[v]] + b[self.x.group[v]]
        return 0

    cdef int transposed_times(self, const double* values, const double* factors, double* out) except -1 nogil:
        cdef Py_ssize_t rank = self.z.points.n_features
        self.sum_by_row(values, factors, out + rank)
        memcpy(out, multiply_transposed(self.worker, self.z, self.by_row), rank * sizeof(double))
        return 0

    cdef int evaluate(self, const double* beta, double* out) except -1 nogil:
        cdef Py_ssize_t i, rank = self.z.points.n_features
        self.transposed_times(beta, NULL, self.imbalance)
        for i in range(self.n_unknowns):
            self.imbalance[i] -= self.unknowns[i] if i < rank else self.x.totals[i - rank]
        return self.times(self.unknowns, out)

    cdef int fill_matrix(self) except -1 nogil:
        """Form M' diag(theta) M, and add the identity for w."""
        cdef Py_ssize_t r, v, rank = self.z.points.n_features
        cdef double by_group[2]
        self.sum_by_row(self.theta, NULL, by_group)
        for r in range(self.x.n_rows):
            self.by_row[r] = sqrt(self.by_row[r])
            self.extra_columns[0][r] = self.extra_columns[1][r] = 0
        for v in range(self.x.count):
            r = self.x.place[v]
            self.extra_columns[self.x.group[v]][r] += self.theta[v] / self.by_row[r] if self.theta[v] else 0
        gram(self.worker, self.z, self.by_row, self.extra_columns, self.matrix)
        for r in range(rank):
            entry_at(self.matrix, r, r)[0] += 1
        # Merging each row's variables has kept all products with Z, but not those among the groups.
        for r in range(self.x.n_groups):
            for v in range(r, self.x.n_groups):
                entry_at(self.matrix, rank + r, rank + v)[0] = by_group[r] if v == r else 0
        return 0

    cdef int solve(self, const double* right, double* d_beta) except -1 nogil:
        self.transposed_times(right, self.theta, self.d_unknowns)
        for i in range(self.n_unknowns):
            self.d_unknowns[i] += self.imbalance[i]
        cholesky_solve(self.matrix, self.d_unknowns)
        self.times(self.d_unknowns, d_beta)
        for v in range(self.x.count):
            d_beta[v] = self.theta[v] * (right[v] - d_beta[v])
        return 0
