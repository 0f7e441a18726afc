"""A rough Newton step on a programme's free variables, by conjugate gradients. It serves where they are too many
for a factorisation. Variables that would pass zero or their bound stop there, and the step is halved until it gains.
"""

from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.thread_pool cimport Worker
from .programme cimport Programme


cdef enum:
    TRUNCATED_ITERATIONS = 40  # Each costs about as much as an epoch on the free variables.


# Move the first `size` variables, which must be free.
cdef int truncated_newton_step(
    Worker* worker, Programme* programme, Py_ssize_t size, MemoryBudget factors
) except -1 nogil
