from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from ..linalg.cholesky cimport cholesky_solve, entry_at, ridged_cholesky
from ..linalg.products cimport gram, gram_bytes, multiply, multiply_transposed
from ..runtime.buffer cimport carve_vector, vector_bytes


cdef int fill_system(void* system) except -1 nogil:
    return (<NewtonSystem>system).fill_matrix()


cdef double newton_system_bytes(Py_ssize_t n_rows, Py_ssize_t rank) noexcept nogil:
    return gram_bytes(rank + 2) + 3 * vector_bytes(n_rows) + 3 * vector_bytes(rank + 2)


cdef class NewtonSystem:
    cdef void set_up(self, Worker* worker, Selection x, RowMatrix z, char* memory) noexcept nogil:
        cdef Py_ssize_t n_unknowns = z.points.n_features + x.n_groups
        self.worker, self.x, self.z, self.n_unknowns = worker, x, z, n_unknowns
        self.by_row = carve_vector(&memory, x.n_rows)
        self.unknowns = <double*>memset(carve_vector(&memory, n_unknowns), 0, n_unknowns * sizeof(double))
        self.d_unknowns = carve_vector(&memory, n_unknowns)
        self.imbalance = carve_vector(&memory, n_unknowns)
        for group in range(2):
            self.extra_columns[group] = carve_vector(&memory, x.n_rows)
        self.matrix = Triangle(<double*>memory, n_unknowns)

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
