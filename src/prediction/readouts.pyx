from libc.math cimport fabs, nextafter
from libc.string cimport memset

from ..runtime.buffer cimport reserve
from ..runtime.thread_pool cimport READOUT, ThreadPool, parallel_for
from .pairs cimport pair_number

import numpy as np


cdef struct KnownValues:
    void* readout
    const double* values


cdef class Readout:
    def read_rows(self, const double[:, ::1] values, ThreadPool pool):
        """Read decision values that are known already, with a row for each query, and return the result."""
        if (values.shape[0], values.shape[1]) != (self.n_queries, self.n_functions):
            raise ValueError("There must be a value for each query and function.")
        cdef KnownValues job = KnownValues(<void*>self, &values[0, 0])
        with nogil:
            parallel_for(&pool.caller, read_known, &job, self.n_queries, self.cost + self.n_functions)
        return self.result

    cdef int read(
        self, Worker* worker, const double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count
    ) except -1 nogil:
        raise NotImplementedError


cdef int read_known(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const KnownValues* job = <KnownValues*>context
    for query in range(first, stop):
        (<Readout>job.readout).read(worker, job.values + query * (<Readout>job.readout).n_functions, 1, query, 1)
    return 0


cdef class Values(Readout):
    cdef double[:, ::1] out

    def __init__(self, Py_ssize_t n_queries, Py_ssize_t n_functions):
        self.n_queries = n_queries
        self.n_functions = n_functions
        self.out = self.result = np.empty((n_queries, n_functions))

    cdef int read(
        self, Worker* worker, const double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count
    ) except -1 nogil:
        for c in range(count):
            for function in range(self.n_functions):
                self.out[first + c, function] = values[function * stride + c]
        return 0


cdef class Votes(Readout):
    """Each class's votes. With `confidence`, its summed values are added, squeezed into (-1/3, 1/3).

    As in LIBSVM, a value of exactly zero is a vote for the class that has the later `rank`.
    """

    cdef double[:, ::1] out
    cdef const Py_ssize_t[::1] rank
    cdef bint confidence

    def __init__(self, Py_ssize_t n_queries, rank, bint confidence):
        self.n_queries = n_queries
        self.n_functions = len(rank) * (len(rank) - 1) // 2
        self.out = self.result = np.empty((n_queries, len(rank)))
        self.rank = rank
        self.confidence = confidence

    cdef int read(
        self, Worker* worker, const double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count
    ) except -1 nogil:
        cdef Py_ssize_t i, j, c, k = self.out.shape[1]
        cdef size_t size = 2 * k * count * sizeof(double)
        cdef double* votes = <double*>memset(reserve(&worker.scratch[<int>READOUT], size), 0, size)
        cdef double* sums = votes + k * count
        cdef double below_zero = nextafter(0, -1), threshold, won, total
        for i in range(k):
            for j in range(i + 1, k):
                threshold = 0 if self.rank[i] < self.rank[j] else below_zero
                for c in range(count):
                    won = 1 if values[c] > threshold else 0
                    votes[i * count + c] += won
                    votes[j * count + c] += 1 - won
                    sums[i * count + c] += values[c]
                    sums[j * count + c] -= values[c]
                values += stride
        for c in range(count):
            for i in range(k):
                total = sums[i * count + c] * self.confidence
                self.out[first + c, i] = votes[i * count + c] + total / (3 * (fabs(total) + 1))
        return 0


cdef class SureWinners(Readout):
    """The class that beats every other by more than the values may be off, or -1 where none does.

    Function f may be off by `error[f] * magnitude[query]`.
    """

    cdef Py_ssize_t n_classes
    cdef Py_ssize_t[::1] out
    cdef const double[::1] error, magnitude

    def __init__(self, Py_ssize_t n_classes, error, magnitude):
        self.n_queries = len(magnitude)
        self.n_classes = n_classes
        self.n_functions = n_classes * (n_classes - 1) // 2
        if len(error) != self.n_functions:
            raise ValueError("There must be an error for each function.")
        self.error = error
        self.magnitude = magnitude
        self.out = self.result = np.empty(len(magnitude), np.intp)

    cdef int read(
        self, Worker* worker, const double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count
    ) except -1 nogil:
        cdef Py_ssize_t c, rival, winner, f
        cdef double lead
        cdef bint is_sure
        for c in range(count):
            winner = 0
            for rival in range(1, self.n_classes):  # A class that beats all others survives a knock-out.
                if not values[pair_number(winner, rival, self.n_classes) * stride + c] > 0:
                    winner = rival
            is_sure = True
            for rival in range(self.n_classes):
                if rival != winner:
                    f = pair_number(min(winner, rival), max(winner, rival), self.n_classes)
                    lead = values[f * stride + c] * (1 if winner < rival else -1)
                    is_sure &= lead > self.error[f] * self.magnitude[first + c]
            self.out[first + c] = winner if is_sure else -1
        return 0
