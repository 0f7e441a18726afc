"""Minimise  beta' K beta / 2 - target' beta  with  low <= beta <= high  and each group's sum fixed.

Each round takes a block of variables, runs SMO on the block's own kernel matrix, and passes the
change on to the gradient of the others. Variables that have settled at a bound drop out, and
receive the net change later. All this runs in float32 where that can serve. Then every gradient
that rounding could have put on the wrong side is computed again in float64, and the descent
resumes there. So the gap that is reported is a float64 one.
"""

from libc.stdint cimport int64_t, uint8_t

from .block cimport BlockSolver
from .buffer cimport Buffer
from .gradient cimport Gradient
from .kernel cimport Kernel
from .simd cimport index
from .team cimport Member
from .variables cimport Subset, Survey, Variables


cdef struct Limits:
    double tol
    double least_margin  # if positive, `tol` is a share of the margin between two groups, down to this
    int64_t updates
    double work  # ends the run, but only after `least_updates`
    int64_t least_updates
    bint shrinking
    bint precise  # the start is better than float32 could keep it


cdef struct Outcome:
    double top[2]
    double bottom[2]
    double multiplier[2]
    double margin  # half the distance between two groups' multipliers
    double gap, tol
    double rounding  # how far float64 itself may have moved a gradient
    double floor  # the least gap that it would pursue
    int64_t updates


cdef class Solver:
    cdef Kernel exact, coarse
    cdef Gradient gradient
    cdef BlockSolver blocks
    cdef Member* me
    cdef Variables x
    cdef Limits limits
    cdef double total  # of the first group
    cdef double inherited  # error of the gradient: the rounding of earlier targets, which grows with beta
    cdef int64_t updates
    cdef double block_work
    cdef bint stuck  # the last block moved nothing
    cdef double mass, squares  # of the terms beta * magnitude: they scale the rounding of a float64 sum
    cdef double magnitude  # the largest among the variables that decide the gap
    cdef double typical  # their mean magnitude, in the precision of the descent
    cdef Buffer arrays
    cdef index* spare_members  # two stacks, for the levels of shrinking
    cdef double* spare_values

    # A problem that `follows` the last one has the same rows, and starts from its solution.
    cdef int solve(
        self, Member* me, Variables x, const double* totals, Limits limits, bint follows, Outcome* out
    ) except -1 nogil
    cdef index* allocate(self) except NULL nogil
    cdef int begin(self, Kernel kernel, Subset everything, const double* totals) except -1 nogil
    cdef int follow(self, Kernel kernel, Subset everything, const Variables* last, const double* totals) except -1 nogil
    cdef double work(self) noexcept nogil
    cdef double tolerance(self, const Survey* found) noexcept nogil
    cdef double rounding(self) noexcept nogil
    cdef double floor(self, const Survey* found) noexcept nogil
    cdef double goal(self, Kernel kernel, const Survey* found) noexcept nogil
    cdef bint goes_on(self, Kernel kernel, const Survey* found) noexcept nogil
    cdef int descend(self, Kernel kernel, Subset active, double until) except -1 nogil
    cdef int descend_within(self, Kernel inner, Kernel outer, Subset part, Subset whole, double until) except -1 nogil
    cdef bint crawls(self, const Survey* found) noexcept nogil
    cdef Py_ssize_t block_size(self, Kernel kernel, Subset active, const Survey* found) noexcept nogil
    cdef int solve_block(self, Kernel kernel, Subset active, const Survey* found) except -1 nogil
    cdef int verify(self, Kernel kernel, Subset everything) except -1 nogil
    cdef double refresh(self, Kernel kernel, Subset everything, Subset suspects) except? -1 nogil
    cdef void weigh(self, Subset everything) noexcept nogil
    cdef void reweigh(self, Kernel kernel, Subset moved, const double* before) noexcept nogil
