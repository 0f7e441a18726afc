"""Choose the next working set."""

from ..simd.loops cimport index
from .variables cimport Extremes, Subset, Variables

# Return about `size` variables: free ones, the worst violators, and a thin sample of lesser violators.
# Their twins come too, because they need no more kernel values. `out` must have room for all of `among`.
cdef Subset select_working_set(
    Variables* x, Subset among, const Extremes* extremes, Py_ssize_t size, bint keeps_free, index* out
) noexcept nogil
