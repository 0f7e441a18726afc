"""The one-vs-one layout. The functions of k classes come by pair: (0, 1), (0, 2), ... (k - 2, k - 1).

A support vector has k - 1 coefficients, one for each other class in order. A model without classes
counts as one class with one function.
"""

from libc.stdint cimport int64_t


cdef inline Py_ssize_t pair_number(Py_ssize_t i, Py_ssize_t j, Py_ssize_t n_classes) noexcept nogil:
    """Return the function of classes i < j."""
    return i * (2 * n_classes - i - 3) // 2 + j - 1


cdef inline Py_ssize_t function_of(Py_ssize_t own, Py_ssize_t column, Py_ssize_t n_classes) noexcept nogil:
    """Return the function to which this coefficient of a support vector of class `own` belongs."""
    return pair_number(column, own, n_classes) if column < own else pair_number(own, column + 1, n_classes)


cdef struct Coefficients:
    const double* values  # There is a row for each support vector, and a column for each of its coefficients.
    Py_ssize_t n_columns, n_classes
    const int64_t* ends  # The support vectors of class c end here.


# Add each coefficient times its vector's factor to its function's sum. `scratch` must hold one row.
cdef void add_by_function(Coefficients table, const double* factors, double* sums, double* scratch) noexcept nogil
