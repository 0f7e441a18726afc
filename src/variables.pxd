"""The variables of one problem, and subsets of them."""

from libc.stdint cimport uint8_t

from .simd cimport index


cdef enum:  # the bits of a variable's state
    CAN_RISE = 1
    CAN_FALL = 2
    FREE = 3
    SECOND_GROUP = 4
    NEWCOMER = 8  # it entered the last block as a violator
    VERIFIED = 16  # its gradient was computed in float64


cdef struct Variables:
    Py_ssize_t count
    int n_groups
    const index* row  # never descending
    const double* target
    const double* low
    const double* high
    const uint8_t* group
    double* beta
    double* gradient  # target - K beta
    uint8_t* state


cdef struct Subset:  # ascending variable numbers
    index* members
    Py_ssize_t count


cdef struct Survey:
    # By group, the largest gradient that can rise and the least that can fall.
    # At the optimum top <= bottom, and the group's multiplier lies between them.
    double top[2]
    double bottom[2]
    double gap
    Py_ssize_t n_free


cdef inline void update_state(Variables* x, Py_ssize_t v) noexcept nogil:
    x.state[v] = x.state[v] & ~FREE | CAN_RISE * (x.beta[v] < x.high[v]) | CAN_FALL * (x.beta[v] > x.low[v])


# Clip beta to its box, and then move it until each group has its total.
cdef void make_feasible(Variables* x, const double* totals) noexcept nogil

# Take a multiple of the solution of a like problem, with its gradient. Return the factor.
cdef double carry_over(Variables* x, const Variables* last, double total, double last_total) noexcept nogil

# Scale beta toward zero if it is a start that overshoots by far, and return the factor. The totals must be zero.
cdef double pull_back(Variables* x) noexcept nogil

cdef Survey survey(const Variables* x, Subset among) noexcept nogil

# The middle of a group's interval, or its one finite end.
cdef double multiplier(const Survey* found, int group) noexcept nogil

# Shrinking: those in a violating pair. `out` has room for all of `among`.
cdef Subset contenders(const Variables* x, Subset among, const Survey* found, index* out) noexcept nogil

# Those not yet VERIFIED that could set an extreme if their gradient is off by error * magnitude[row],
# and one in `spacing` of those that could be in a violating pair.
cdef Subset doubtful(
    const Variables* x, const Survey* found, const double* magnitude, double error, Py_ssize_t spacing, index* out
) noexcept nogil

cdef Subset marked(const Variables* x, int flag, index* out) noexcept nogil
cdef Subset without(Subset whole, Subset part, index* out) noexcept nogil
