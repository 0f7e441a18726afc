"""Bring a problem with the linear kernel near its optimum by coordinate descent on w, which needs no kernel values.

That suits many features, where the interior point is too costly. The sum of the variables is not held fixed, but
enters an augmented Lagrangian as one more feature, whose weight is the multiplier.
"""

from ..kernels.kernel cimport Kernel
from .decomposition cimport Decomposition


# Spend up to `work` on the descent's problem, which must have one group. Leave beta feasible and the residuals stale.
cdef int descend_on_weights(Decomposition descent, Kernel kernel, double work) except -1 nogil
