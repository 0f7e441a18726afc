"""Coordinate descent in random order, with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008)."""

from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.thread_pool cimport Worker
from .programme cimport Programme


# Descend until the duality gap or the largest violation of the optimality conditions seems to be within its
# goal, or until the programme's cost reaches the limit, or time is up. Subspace steps take their
# memory from `factors`.
cdef int descend(
    Worker* worker, Programme* programme, MemoryBudget factors, double gap_goal, double violation_goal,
    double cost_limit,
) except -1 nogil
