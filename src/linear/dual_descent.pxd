"""Coordinate descent on the dual problem of the L2 penalty, over a working set of the rows."""

from ..runtime.memory_budget cimport MemoryBudget
from .problem cimport Problem


# Take the multiple of beta that is best for the dual objective, and make w = X' beta.
cdef int start_dual(Problem* p) except -1 nogil

# Reduce the duality gap on a working set to `goal`, or else work until the programme's cost reaches the limit.
cdef int dual_step(Problem* p, MemoryBudget factors, double goal, double cost_limit, bint is_at_zero) except -1 nogil
