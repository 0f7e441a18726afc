from libc.math cimport NAN

from .platform cimport atomic_add


cdef class Progress:
    def __cinit__(self):
        self.gap = NAN

    def add(self, Py_ssize_t n_solved, Py_ssize_t n_updates, double gap):
        """Count work that was done in another process."""
        atomic_add(&self.n_solved, n_solved)
        atomic_add(&self.n_updates, n_updates)
        self.gap = gap
