"""Take one problem to its optimum, or as near as it can be shown to be.

The decomposition method does most of the work, in float32 where that can serve, and the certificate
makes its gap a float64 one. If that takes long with the linear kernel, interior-point steps alternate
with it. Both get growing budgets, so the one that does not help wastes only a share of the time.
"""

from libc.stdint cimport int64_t

from ..kernels.kernel cimport Kernel
from ..runtime.buffer cimport Buffer
from ..runtime.thread_pool cimport Worker
from .certificate cimport Certificate
from .decomposition cimport Decomposition
from .second_order cimport SecondOrderStep
from .stopping cimport Tolerance
from .variables cimport Extremes, Variables


cdef struct Outcome:
    double max_up[2]
    double min_low[2]
    double multiplier[2]
    double margin
    double gap, tol
    double rounding
    int64_t updates
    int64_t status


cdef class Solver:
    cdef Kernel exact, float32  # Without a float32 kernel, the two are the same.
    cdef Decomposition descent
    cdef Certificate certificate
    cdef SecondOrderStep second_order
    cdef Variables x
    cdef Extremes extremes  # These are certified.
    cdef Buffer arrays
    cdef double target_rounding  # The residuals have inherited this error from the targets of earlier problems.

    # The solver provides the residuals and the states of `x`. The problem starts from its beta, unless it
    # `follows` the last one: it must then have the same rows, and starts from that one's solution.
    cdef int solve(
        self, Worker* worker, Variables x, Tolerance tolerance, bint follows, Outcome* outcome
    ) except -1 nogil

    cdef bint suits_float32(self, Tolerance tolerance) noexcept nogil
    cdef int start(self, Kernel kernel) except -1 nogil
    cdef int follow(self, Kernel kernel, const Variables* last, double tol) except -1 nogil
    cdef int try_coordinates(self, Kernel kernel, double allowed) except -1 nogil
    cdef int alternate(self, Kernel kernel) except -1 nogil
    cdef int run_descent(self, Kernel kernel, double work) except -1 nogil
    cdef int status(self) except -1 nogil
    cdef double remaining_work(self, double work, double earlier_gap) noexcept nogil
