"""What the solvers have done so far. Another thread may read it at any time, to draw a progress bar."""


cdef class Progress:
    cdef readonly Py_ssize_t n_solved, n_updates  # These two are atomic.
    cdef readonly double gap  # This is the last KKT gap that a solver saw, or NaN.
