"""Collect the coefficients of one model, problem by problem, in no more memory than the model itself needs."""

from ..simd.loops cimport index

import numpy as np


cdef class CoefficientTable:
    """A row of the kernel gets a row of the table when it first has a coefficient that is not zero."""

    cdef index[::1] place  # This is each kernel row's row in the table, or -1.
    cdef Py_ssize_t count, n_columns
    cdef object table

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_columns):
        self.place = np.full(n_rows, -1, np.int32)
        self.n_columns = n_columns
        self.table = np.zeros((0, n_columns))

    def put(self, const index[::1] rows, const index[::1] columns, const double[::1] values):
        cdef Py_ssize_t k
        if not len(rows) == len(columns) == len(values):
            raise ValueError("There must be a row and a column for each value.")
        for k in range(len(rows)):
            if not (0 <= rows[k] < self.place.shape[0] and 0 <= columns[k] < self.n_columns):
                raise IndexError("The table has no such place.")
            if values[k] != 0 and self.place[rows[k]] < 0:
                self.place[rows[k]] = self.count
                self.count += 1
        if self.count > len(self.table):  # A large array grows in place, by remapping its pages.
            self.table.resize((self.count, self.n_columns), refcheck=False)
        cdef double[:, ::1] table = self.table
        for k in range(len(rows)):
            if values[k] != 0:
                table[self.place[rows[k]], columns[k]] = values[k]

    def finish(self, const Py_ssize_t[::1] order):
        """Return the support vectors among the kernel's rows, in this order, and a row of coefficients for each."""
        cdef Py_ssize_t[::1] support = np.empty(self.count, np.intp)
        cdef index[::1] destination = np.empty(self.count, np.int32)
        cdef double[:, ::1] table = self.table
        cdef Py_ssize_t k, other, c, found = 0
        for k in range(len(order)):
            if self.place[order[k]] >= 0:
                support[found] = order[k]
                destination[self.place[order[k]]] = found
                found += 1
        for k in range(self.count):  # Each swap puts one row in its final place.
            while destination[k] != k:
                other = destination[k]
                for c in range(self.n_columns):
                    table[k, c], table[other, c] = table[other, c], table[k, c]
                destination[k], destination[other] = destination[other], other
        result, self.table = self.table, None
        return support.base, result
