"""The duality gap, in float64. It bounds how far the objective is above its minimum.

With the L2 penalty it is the sum of the rows' terms and |w - X' beta|^2 / 2. With the L1 penalty, beta is
first scaled down until no entry of X' beta exceeds 1. The terms are not negative, so their sum does not cancel.
"""

from .problem cimport Problem


cdef struct Certificate:
    double primal  # This is the objective.
    double row_gap  # This is the rows' part of the gap.
    double gap
    double* pull  # This is X' beta, in the worker's scratch memory.


# Measure the objective and the rows' terms, which needs no pass over X. The gap is left infinite.
cdef Certificate measure(const Problem* p) noexcept nogil

# Add the gap and the pull.
cdef int complete(Problem* p, Certificate* certificate) except -1 nogil

# Return X' beta, in the worker's scratch memory.
cdef double* pull_of(Problem* p) except NULL nogil
