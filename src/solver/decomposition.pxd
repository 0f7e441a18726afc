"""The decomposition method: solve one working set after another, and shrink the active set.

Each round selects a working set, solves it on its own kernel matrix by SMO or by the active-set
method, and then updates the residuals of the active variables. Shrinking is recursion. Variables that
have settled at a bound are left out of an inner descent, and receive its net change afterwards.
"""

from libc.stdint cimport int64_t

from ..kernels.kernel cimport Kernel
from ..runtime.buffer cimport Buffer
from ..runtime.progress cimport Progress
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport index
from .active_set cimport ActiveSetMethod
from .method_choice cimport MethodChoice
from .residuals cimport Residuals
from .stopping cimport StoppingRule
from .subproblem cimport Subproblem
from .variables cimport Extremes, Subset, Variables


cdef enum:
    SMALLEST_WORKING_SET = 192
    # A problem of up to this size is solved whole in float64, whatever its kernel and storage.
    TINY_PROBLEM = 160


cdef struct Options:
    int64_t max_updates
    bint shrinking
    bint needs_proof  # Without this, float32 residuals are trusted where their error seems far below the tolerance.
    bint keeps_values  # Kernel values are costly and no cache holds them, so each working set keeps the last one's.
    bint expects_dense_solution  # Most variables will be nonzero, so most kernel values will be needed.


cdef class Decomposition:
    cdef Options options
    cdef Residuals residuals
    cdef StoppingRule rule
    cdef Subproblem subproblem
    cdef ActiveSetMethod active_set
    cdef Buffer earlier  # These are the betas and the residuals that the working set had at first.
    cdef Progress progress
    cdef Worker* worker
    cdef Variables* x
    cdef Subset everything

    cdef int64_t updates
    cdef double subproblem_work
    # A descent pauses once its work and its updates have both reached these.
    cdef double work_limit
    cdef int64_t least_updates
    cdef MethodChoice choice
    cdef Py_ssize_t n_rounds
    cdef int sample_depth  # The descent is inside so many nested samples.
    cdef double size_limit  # SMO's next working set is no larger. This grows with the updates that a round needs.
    cdef double least_gap  # No run of the descent has begun at a smaller gap.
    cdef bint is_stuck  # The last working set moved nothing.
    cdef double typical_magnitude  # This is the mean among the free variables of the last working set.

    # Two stacks hold the nested active sets and their earlier betas. Between descents they are
    # empty, and anyone may use one member and four values for each variable.
    cdef Buffer stacks
    cdef index* members_top
    cdef double* values_top
    cdef index* members_end

    cdef int attach(self, Worker* worker, Variables* x) except -1 nogil

    # Compute the residuals of a new problem.
    cdef int start(self, Kernel kernel) except -1 nogil
    cdef double work(self) noexcept nogil
    cdef double goal(self, Kernel kernel, const Extremes* extremes) noexcept nogil
    cdef bint is_paused(self) noexcept nogil
    cdef bint is_out_of_time(self) noexcept nogil
    cdef bint should_continue(self, Kernel kernel, const Extremes* extremes) noexcept nogil

    # Descend on all variables as far as this kernel's precision and the limits allow.
    cdef int minimize(self, Kernel kernel) except -1 nogil

    # Solve for an even sample of the variables, although time is up. Far from the optimum a descent's function
    # swings widely, and this makes it predict about as well as one that was fitted to the sample.
    cdef int wind_up(self, Kernel kernel) except -1 nogil

    # Descend with `inner` on a part, which must lie on top of the stack. Then update the rest with `outer`.
    cdef int descend_on_part(self, Kernel inner, Kernel outer, Subset part, Subset whole, double until) except -1 nogil
    cdef int descend_on_sample(self, Kernel kernel, Subset whole, double until) except -1 nogil
    cdef int descend(self, Kernel kernel, Subset active, double until) except -1 nogil
    cdef bint is_ill_conditioned(self, const Extremes* extremes) noexcept nogil
    cdef Py_ssize_t working_set_size(self, Kernel kernel, Subset active, const Extremes* extremes) noexcept nogil
    cdef Py_ssize_t active_set_size(self, Kernel kernel, Subset active, const Extremes* extremes) noexcept nogil
    cdef int solve_working_set(self, Kernel kernel, Subset active, const Extremes* extremes) except -1 nogil
    cdef int run_smo(
        self, Kernel kernel, Subset chosen, const double* multipliers, bint is_ill_conditioned, double goal
    ) except -1 nogil
    cdef int run_active_set(self, Kernel kernel, Subset chosen, Py_ssize_t most_moving, double goal) except -1 nogil
    cdef int64_t update_limit(self, Subset chosen) noexcept nogil
    cdef void count_work(self, int64_t updates, double work) noexcept nogil
    cdef void note_moves(self, Kernel kernel, Subset moved, const double* before) noexcept nogil
