"""From the sigmoids of the class pairs to one probability for each class."""

from libc.float cimport DBL_EPSILON
from libc.math cimport exp, fabs, log, log1p
from libc.string cimport memset

from ..linalg.cholesky cimport Triangle, cholesky, cholesky_solve, entry_at, triangle_bytes
from ..runtime.buffer cimport reserve
from ..runtime.costs cimport cholesky_cost, scalar_cost
from ..runtime.thread_pool cimport READOUT, Worker, check_interrupt
from ..simd.loops cimport loops_for
from .pairs cimport pair_number
from .readouts cimport Readout

import numpy as np

cdef double LEAST_PAIRWISE = 1e-7  # No pair counts as surer than this, which keeps the coupling's matrix definite.


cdef class Probabilities(Readout):
    """The probabilities of the classes that are `present`, or their logarithms. The others get zero.

    The first class of a pair has the probability 1 / (1 + exp(slope * value + offset)).
    """

    cdef double[:, ::1] out
    cdef const double[::1] slope, offset
    cdef const Py_ssize_t[::1] present
    cdef bint logarithms

    def __init__(self, Py_ssize_t n_queries, slope, offset, present, bint logarithms=False):
        self.n_queries = n_queries
        self.n_functions = len(present) * (len(present) - 1) // 2
        if not len(slope) == len(offset) == self.n_functions:
            raise ValueError("The model's arrays do not fit together.")
        self.slope = slope
        self.offset = offset
        self.present = np.flatnonzero(present)
        self.logarithms = logarithms
        self.cost = scalar_cost(40 * self.n_functions) + cholesky_cost(len(present), loops_for(sizeof(double)).lanes)
        self.scratch_bytes = triangle_bytes(len(self.present)) + 2 * len(self.present) * sizeof(double)
        self.out = self.result = np.full((n_queries, len(present)), -np.inf if logarithms else 0.0)

    cdef int read(
        self, Worker* worker, const double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count
    ) except -1 nogil:
        cdef Py_ssize_t c, i, k = self.present.shape[0]
        cdef double* memory = <double*>reserve(&worker.scratch[<int>READOUT], <size_t>self.scratch_bytes)
        cdef double* p = memory + triangle_bytes(k) // sizeof(double)
        cdef double z
        for c in range(count):
            if k == 2:  # Coupling would change nothing, but lose the tails.
                z = self.logit(values + c, stride, 0, 1)
                p[0] = log_sigmoid(z) if self.logarithms else sigmoid(z)
                p[1] = log_sigmoid(-z) if self.logarithms else sigmoid(-z)
            else:
                self.couple(worker, values + c, stride, Triangle(memory, k), p)
            for i in range(k):
                self.out[first + c, self.present[i]] = p[i]
        return 0

    cdef inline double logit(self, const double* values, Py_ssize_t stride, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t pair = pair_number(self.present[i], self.present[j], self.out.shape[1])
        return -(self.slope[pair] * values[pair * stride] + self.offset[pair])

    cdef int couple(
        self, Worker* worker, const double* values, Py_ssize_t stride, Triangle matrix, double* p
    ) except -1 nogil:
        """Minimise p' Q p subject to sum(p) = 1, which is the second method of Wu, Lin and Weng (2004).

        Adding 1 to every entry of Q moves no minimum and makes it definite. Then p is Q^-1 1, normalised.
        It is never negative, except by rounding.
        """
        cdef Py_ssize_t i, j, k = matrix.size
        cdef double* diagonal = p + k
        cdef double* row
        cdef double r, total = 0
        check_interrupt(worker)
        memset(matrix.values, 0, triangle_bytes(k))
        for i in range(k):
            p[i] = diagonal[i] = 1
        for i in range(k):
            row = entry_at(matrix, i, i)
            for j in range(i + 1, k):
                r = min(max(sigmoid(self.logit(values, stride, i, j)), LEAST_PAIRWISE), 1 - LEAST_PAIRWISE)
                diagonal[i] += (1 - r) * (1 - r)
                diagonal[j] += r * r
                row[j - i] = 1 - r * (1 - r)
            row[0] = diagonal[i]
        if not cholesky(worker, matrix):
            raise ValueError("The pairs' probabilities cannot be coupled: probA_ or probB_ is not finite.")
        cholesky_solve(matrix, p)
        for i in range(k):
            p[i] = max(p[i], DBL_EPSILON * DBL_EPSILON)
            total += p[i]
        for i in range(k):
            p[i] = log(p[i] / total) if self.logarithms else p[i] / total
        return 0


cdef inline double sigmoid(double z) noexcept nogil:
    return 1 / (1 + exp(-z))


cdef inline double log_sigmoid(double z) noexcept nogil:
    return min(z, 0.0) - log1p(exp(-fabs(z)))
