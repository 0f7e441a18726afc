"""Choose the length of a Newton step. Along it the objective is convex and piecewise quadratic."""

from .problem cimport Problem


# Take back the part of the step that is too long, and bring the values up to date. Return the step's length.
cdef double search_line(Problem* p) except -1 nogil
