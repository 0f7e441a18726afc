"""The proximal Newton method for the L1 penalty and a squared loss (Yuan, Ho and Lin 2012).

A step minimises the penalty plus a quadratic model of the loss. That is a lasso problem on the rows inside
the margin, and on a working set of the features: those in use, and those that most violate |X' beta| <= 1.
"""

from ..runtime.memory_budget cimport MemoryBudget
from .problem cimport Problem


# Given X' beta, set the step and its slope. The model's columns take their memory from `copies`.
cdef int proximal_newton_step(
    Problem* p, const double* pull, MemoryBudget copies, MemoryBudget factors
) except -1 nogil
