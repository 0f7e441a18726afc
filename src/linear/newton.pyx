from ..runtime.buffer cimport carve, reserve
from ..simd.loops cimport index
from .hessian cimport Hessian, solve
from .loss cimport Loss, RowLoss, row_loss
from .smoothing cimport curvature_of, is_curved


cdef double newton_step(Problem* p, const double* pull, MemoryBudget factors) except -1 nogil:
    cdef Py_ssize_t i, j, count = 0, n = p.x.count, width = p.x.width
    cdef char* memory = <char*>reserve(&p.scratch, (n + width) * sizeof(double) + n * sizeof(index) + 128)
    cdef double* descent = <double*>carve(&memory, width * sizeof(double))
    cdef double* weights = <double*>carve(&memory, n * sizeof(double))
    cdef index* rows = <index*>memory
    cdef Loss loss = p.loss
    cdef RowLoss row
    cdef double curvature = curvature_of(p)
    for j in range(width):
        descent[j] = pull[j] - p.w[j]
    for i in range(n):
        row = row_loss(&loss, i)
        rows[count] = i
        weights[count] = curvature * row.cost
        count += is_curved(row, loss.is_squared, p.beta[i])
    cdef double cost = solve(Hessian(p.worker, p.x, rows, weights, count), descent, p.step, &p.needs_cholesky, factors)
    p.slope = 0
    for j in range(width):
        p.slope -= descent[j] * p.step[j]
    return cost
