"""What becomes of decision values. With k classes they come by pair: (0, 1), (0, 2), ... (k - 2, k - 1)."""

from libc.math cimport fabs
from libc.stdlib cimport calloc, free

from .expansion cimport Readout, pair_number

import numpy as np


cdef class Values(Readout):
    cdef double[:, ::1] out

    def __init__(self, Py_ssize_t n_queries, Py_ssize_t n_functions):
        self.n_queries, self.n_functions = n_queries, n_functions
        self.out = self.result = np.empty((n_queries, n_functions))

    cdef int read(self, double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        for c in range(count):
            for function in range(self.n_functions):
                self.out[first + c, function] = values[function * stride + c]
        return 0


cdef class Scores(Readout):
    """Each class's votes. With `confidence`, its summed values are added, squeezed into (-1/3, 1/3)."""

    cdef double[:, ::1] out
    cdef bint confidence

    def __init__(self, Py_ssize_t n_queries, Py_ssize_t n_classes, bint confidence):
        self.n_queries, self.n_functions = n_queries, n_classes * (n_classes - 1) // 2
        self.out = self.result = np.empty((n_queries, n_classes))
        self.confidence = confidence

    cdef int read(self, double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t i, j, c, k = self.out.shape[1]
        cdef double* votes = <double*>calloc(2 * k * count, sizeof(double))
        if votes == NULL:
            raise MemoryError
        cdef double* sums = votes + k * count
        cdef double won, total
        for i in range(k):
            for j in range(i + 1, k):
                for c in range(count):
                    won = 1 if values[c] > 0 else 0
                    votes[i * count + c] += won
                    votes[j * count + c] += 1 - won
                    sums[i * count + c] += values[c]
                    sums[j * count + c] -= values[c]
                values += stride
        for c in range(count):
            for i in range(k):
                total = sums[i * count + c] * self.confidence
                self.out[first + c, i] = votes[i * count + c] + total / (3 * (fabs(total) + 1))
        free(votes)
        return 0


cdef class SureWinners(Readout):
    """The class that beats every other by more than the values may be off, or -1 where none does.

    Function f may be off by `error[f] + error_per_size[f] * sizes[query]`.
    """

    cdef Py_ssize_t n_classes
    cdef Py_ssize_t[::1] out
    cdef const double[::1] error, error_per_size
    cdef const double[::1] sizes

    def __init__(self, Py_ssize_t n_classes, error, error_per_size, sizes):
        self.n_queries, self.n_classes, self.n_functions = len(sizes), n_classes, n_classes * (n_classes - 1) // 2
        if not len(error) == len(error_per_size) == self.n_functions:
            raise ValueError("There must be an error for each function.")
        self.error, self.error_per_size, self.sizes = error, error_per_size, sizes
        self.out = self.result = np.empty(len(sizes), np.intp)

    cdef int read(self, double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t c, rival, champion, f
        cdef double lead
        cdef bint sure
        for c in range(count):
            champion, sure = 0, True
            for rival in range(1, self.n_classes):  # a class that beats all survives a knock-out
                if not values[pair_number(champion, rival, self.n_classes) * stride + c] > 0:
                    champion = rival
            for rival in range(self.n_classes):
                if rival != champion:
                    f = pair_number(min(champion, rival), max(champion, rival), self.n_classes)
                    lead = values[f * stride + c] * (1 if champion < rival else -1)
                    sure &= lead > self.error[f] + self.error_per_size[f] * self.sizes[first + c]
            self.out[first + c] = champion if sure else -1
        return 0
