"""Minimise a programme over its free variables, by Newton steps. Ill-conditioning does not slow these.

A step ends where a variable reaches zero or its bound. That variable is then held, and the rest go on.
Too many variables for a factorisation get a truncated Newton step instead.
"""

from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.thread_pool cimport Worker
from .design cimport Design
from .programme cimport Programme


# Return the likely cost.
cdef double subspace_cost(const Design* z, Py_ssize_t n_free, MemoryBudget factors) noexcept nogil

# Move the free variables among the first `n_active`, and return the cost.
cdef double subspace_step(
    Worker* worker, Programme* programme, Py_ssize_t n_active, MemoryBudget factors
) except -1 nogil
