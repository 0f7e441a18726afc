"""The variables of one problem, and subsets of them.

The problem is to minimise  beta' K beta / 2 - target' beta,  where each beta lies between zero and its
bound and each group has a fixed sum. The residual, target - K beta, is the negative gradient. It is
-y grad f in the notation of Fan, Chen and Lin (2005), whose sets I_up and I_low hold the variables
that can increase and those that can decrease.
"""

from libc.stdint cimport uint8_t

from ..simd.loops cimport index


cdef enum:  # These are the bits of a variable's state.
    CAN_INCREASE = 1
    CAN_DECREASE = 2
    FREE = 3
    SECOND_GROUP = 4
    JUST_ADDED = 8  # The variable entered the last working set as a violator.
    VERIFIED = 16  # Its residual was computed in float64.


cdef struct Variables:
    Py_ssize_t count
    int n_groups
    const double* totals
    const index* row  # A variable stands on this row of the kernel. The rows never descend.
    const double* target
    const double* bound
    const uint8_t* group
    double* beta
    double* residual
    uint8_t* state


cdef struct Subset:  # The members ascend.
    index* members
    Py_ssize_t count


cdef struct Extremes:
    # For each group, these are the residuals of the maximal violating pair: m and M in the paper.
    # At the optimum max_up <= min_low, and the group's Lagrange multiplier lies between them.
    double max_up[2]
    double min_low[2]
    double gap
    Py_ssize_t n_free


cdef inline double lower(const Variables* x, Py_ssize_t v) noexcept nogil:
    return min(x.bound[v], 0.0)


cdef inline double upper(const Variables* x, Py_ssize_t v) noexcept nogil:
    return max(x.bound[v], 0.0)


cdef inline bint has_twins(const Variables* x) noexcept nogil:
    """Whether each row has two variables, as in regression."""
    return x.count > 1 and x.row[0] == x.row[1]


cdef inline bint is_free(const Variables* x, Py_ssize_t v) noexcept nogil:
    return x.state[v] & FREE == FREE


cdef inline void update_state(Variables* x, Py_ssize_t v) noexcept nogil:
    cdef int directions = CAN_INCREASE * (x.beta[v] < upper(x, v)) | CAN_DECREASE * (x.beta[v] > lower(x, v))
    x.state[v] = x.state[v] & ~FREE | directions


cdef double objective(const Variables* x) noexcept nogil

# Return how far the objective has fallen since these variables had those values. Any multipliers will do, but those
# near the residuals keep the sum from cancelling.
cdef double gain_since(
    const Variables* x, Subset moved, const double* beta, const double* residual, const double* multipliers
) noexcept nogil

cdef Py_ssize_t count_rows(const Variables* x, Subset among) noexcept nogil

cdef Extremes find_extremes(const Variables* x, Subset among) noexcept nogil

# Return the middle of a group's interval, or its one finite end.
cdef double multiplier(const Extremes* extremes, int group) noexcept nogil

# Return the multiplier that minimises the primal loss. Far from the optimum, that is much the better intercept.
cdef double primal_multiplier(const Variables* x, const Extremes* extremes, int group) noexcept nogil

# Each of the next four writes its result to `out`, which must have room for all candidates.

# Return the active set after shrinking: the variables that are in a violating pair.
cdef Subset shrink(const Variables* x, Subset among, const Extremes* extremes, index* out) noexcept nogil
cdef Subset half_of(const Variables* x, Subset whole, index* out) noexcept nogil
cdef Subset with_flag(const Variables* x, int flag, index* out) noexcept nogil
cdef Subset without(Subset whole, Subset part, index* out) noexcept nogil
