from libc.math cimport NAN


cdef class Progress:
    def __cinit__(self):
        self.gap = NAN

    def add(self, Py_ssize_t n_solved, Py_ssize_t n_updates, double gap):
        """Count work that was done in another process."""
        self.n_solved += n_solved
        self.n_updates += n_updates
        self.gap = gap
