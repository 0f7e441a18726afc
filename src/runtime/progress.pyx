from libc.math cimport NAN


cdef class Progress:
    def __cinit__(self):
        self.gap = NAN
