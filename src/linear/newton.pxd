"""Newton's method on the primal problem with the L2 penalty (Keerthi and DeCoste 2005).

The smoothed loss is piecewise quadratic, and only the rows on a quadratic part enter its Hessian.
"""

from ..runtime.memory_budget cimport MemoryBudget
from .problem cimport Problem


# Given X' beta, set the step and its slope. Return the cost.
cdef double newton_step(Problem* p, const double* pull, MemoryBudget factors) except -1 nogil
