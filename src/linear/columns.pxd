"""Copy some columns of X, on the rows inside the margin, each row times the root of its curvature.

The copy is a design matrix Z whose rows are those columns, so Z Z' is the loss's Hessian. It is dense
if X is. float32 is enough for it: it only shapes a step, and the gradient that the step follows is exact.
Feature j becomes row place[j], or is left out if that is negative.
"""

from libc.stdint cimport int64_t

from ..simd.loops cimport index
from .design cimport Design
from .problem cimport Problem


# Return Z without its entries. It keeps `bounds`, which must have room for count + 2.
cdef Design lay_out_columns(const Problem* p, const index* place, Py_ssize_t count, int64_t* bounds) noexcept nogil
cdef size_t columns_bytes(const Problem* p, const Design* z) noexcept nogil

# Write the entries into memory of that size.
cdef int copy_columns(const Problem* p, const index* place, Design* z, char* memory) except -1 nogil
