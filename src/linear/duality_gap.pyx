from libc.math cimport INFINITY, fabs

from ..runtime.buffer cimport reserve
from ..simd.loops cimport index
from .design cimport transposed_times
from .loss cimport Loss, RowLoss, loss_at, row_gap, row_loss
from .problem cimport PROXIMAL_NEWTON


cdef Certificate measure(const Problem* p) noexcept nogil:
    cdef Loss loss = p.loss
    cdef RowLoss row
    cdef double penalty = 0, total = 0, gap = 0
    cdef Py_ssize_t i, j
    for i in range(p.x.count):
        row = row_loss(&loss, i)
        total += loss_at(row, loss.is_squared, p.values[i])
        gap += row_gap(row, loss.is_squared, p.beta[i], p.values[i])
    for j in range(p.x.width):
        penalty += fabs(p.w[j]) if p.method == PROXIMAL_NEWTON else p.w[j] * p.w[j] / 2
    return Certificate(penalty + total, max(gap, 0.0), INFINITY, NULL)


cdef int complete(Problem* p, Certificate* certificate) except -1 nogil:
    cdef double* pull = pull_of(p)
    cdef double gap = 0, largest = 1
    cdef Py_ssize_t i, j
    if p.method == PROXIMAL_NEWTON:
        for j in range(p.x.width):
            largest = max(largest, fabs(pull[j]))
        for j in range(p.x.width):
            if p.w[j]:
                gap += fabs(p.w[j]) - p.w[j] * (pull[j] / largest)
        for i in range(p.x.count):
            gap += row_gap(row_loss(&p.loss, i), p.loss.is_squared, p.beta[i] * (1 / largest), p.values[i])
    else:
        gap = certificate.row_gap
        for j in range(p.x.width):
            gap += (p.w[j] - pull[j]) ** 2 / 2
    certificate.gap = gap
    certificate.pull = pull
    return 0


cdef double* pull_of(Problem* p) except NULL nogil:
    cdef double* coefficients = <double*>reserve(&p.scratch, p.x.count * (sizeof(double) + sizeof(index)))
    cdef index* rows = <index*>(coefficients + p.x.count)
    cdef Py_ssize_t i, count = 0
    for i in range(p.x.count):
        rows[count] = i
        coefficients[count] = p.beta[i]
        count += p.beta[i] != 0
    return transposed_times(p.worker, p.x, rows, count, coefficients)
