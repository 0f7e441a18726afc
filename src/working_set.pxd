"""Choose the variables of the next block."""

from .simd cimport index
from .variables cimport Subset, Survey, Variables

# About `size` of them: free variables, the worst violators, and a thin spread of lesser ones.
# `out` has room for all of `among`.
cdef Subset choose_block(Variables* x, Subset among, const Survey* found, Py_ssize_t size, index* out) noexcept nogil
