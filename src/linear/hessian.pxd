"""Solve with the Hessian I + X' D X, where the diagonal matrix D is zero except on some rows."""

from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport index
from .design cimport Design


cdef struct Hessian:
    Worker* worker
    const Design* x
    const index* rows
    double* weights  # These are D on those rows. Solving overwrites them.
    Py_ssize_t count


# Return the likely cost of a solution with so many rows.
cdef double solving_cost(const Design* x, double count, MemoryBudget factors) noexcept nogil

# Solve by conjugate gradients, roughly. If those cost as much as a factorisation, set `needs_cholesky` and
# factorise, as is done at once if it is set. Return the cost.
cdef double solve(
    Hessian hessian, const double* right, double* out, bint* needs_cholesky, MemoryBudget factors
) except -1 nogil
