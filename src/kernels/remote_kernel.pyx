"""A kernel that hands its costly sums to a Python function, which can have them computed elsewhere."""

from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport index
from .kernel cimport Kernel, KernelWrapper, Request

import numpy as np


cdef class RemoteKernel(KernelWrapper):
    """`function(rows, coefficients, columns, cost)` stands in for `source.times` from a cost of `least_cost` on."""

    cdef object function
    cdef double least_cost

    def __init__(self, Kernel source, function, double least_cost):
        super().__init__(source)
        self.function, self.least_cost = function, least_cost

    cdef double apply_cost(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
        return self.source.apply_cost(n_rows, n_columns)

    cdef int serve(self, Worker* worker, Request request) except -1 nogil:
        if request.coefficients and self.apply_cost(request.n_rows, request.n_columns) >= self.least_cost:
            with gil:
                return self.call(&request)
        request.kernel = <void*>self.source
        return self.source.serve(worker, request)

    cdef int call(self, const Request* request) except -1:
        np.asarray(<double[:request.n_columns]><double*>request.out)[:] = self.function(
            np.array(<index[:request.n_rows]><index*>request.rows),
            np.array(<double[:request.n_rows]><double*>request.coefficients),
            np.array(<index[:request.n_columns]><index*>request.columns),
            self.apply_cost(request.n_rows, request.n_columns),
        )
        return 0
