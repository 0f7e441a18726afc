"""The method of conjugate gradients, with a diagonal preconditioner."""

from ..runtime.thread_pool cimport Worker

# Return A times the vector, in memory that may be reused by the next call.
ctypedef const double* (*Product)(void* context, const double* vector) except NULL nogil


cdef struct Operator:  # This is a positive semidefinite matrix A.
    Py_ssize_t size
    Product times
    void* context
    const double* diagonal  # This is positive, and stands in for A in the preconditioner.


# Solve A out = right until the residual has fallen to this `share`, or A proves singular. Return the number of
# iterations, which is at most `limit`. `work` has room for two vectors.
cdef Py_ssize_t conjugate_gradients(
    Worker* worker, Operator a, const double* right, double* out, double share, double limit, double* work
) except -1 nogil
