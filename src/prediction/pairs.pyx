from libc.string cimport memset

from ..runtime.buffer cimport data_of
from ..simd.loops cimport Loops, loops_for

import numpy as np


cdef void add_by_function(Coefficients table, const double* factors, double* sums, double* scratch) noexcept nogil:
    cdef const Loops* loops = loops_for(sizeof(double))
    cdef Py_ssize_t own, column, v
    for own in range(table.n_classes):
        memset(scratch, 0, table.n_columns * sizeof(double))
        for v in range(table.ends[own - 1] if own else 0, table.ends[own]):
            loops.axpy(factors[v], table.values + v * table.n_columns, scratch, table.n_columns)
        for column in range(table.n_columns):
            sums[function_of(own, column, table.n_classes)] += scratch[column]


def sum_by_function(const double[:, ::1] coefficients, sizes, const double[::1] factors, out=None):
    """Sum each function's coefficients, times a factor for each support vector. The sums are added to `out`."""
    cdef const int64_t[::1] ends = check_layout(coefficients, sizes)
    cdef Py_ssize_t n_classes = len(ends), n_functions = max(1, n_classes * (n_classes - 1) // 2)
    cdef double[::1] sums = np.zeros(n_functions) if out is None else out
    cdef double[::1] scratch = np.empty(coefficients.shape[1])
    if len(factors) != coefficients.shape[0] or len(sums) != n_functions:
        raise ValueError("The model's arrays do not fit together.")
    if len(factors):
        table = Coefficients(&coefficients[0, 0], coefficients.shape[1], n_classes, &ends[0])
        add_by_function(table, data_of(factors), &sums[0], &scratch[0])
    return sums.base


def check_layout(const double[:, ::1] coefficients, sizes):
    """Return where each class's support vectors end, or raise if the table does not have such classes."""
    ends = np.cumsum(sizes, dtype=np.int64)
    if min(sizes) < 0 or (coefficients.shape[0], coefficients.shape[1]) != (ends[len(ends) - 1], max(1, len(ends) - 1)):
        raise ValueError("The model's arrays do not fit together.")
    return ends
