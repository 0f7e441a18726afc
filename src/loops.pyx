"""The vector loops. Meson builds this one module for each instruction set and precision."""

from cpython.pycapsule cimport PyCapsule_New

from .simd cimport PANEL_VECTORS, Loops
from .vector cimport EPSILON, LANES, real

include "dense.pxi"
include "sparse.pxi"
include "values.pxi"
include "moves.pxi"
include "sums.pxi"
include "smo.pxi"

cdef Loops loops = Loops(
    sizeof(real), LANES, PANEL_VECTORS * LANES, EPSILON,
    pack, unpack, evaluate, gather, mirror, accumulate, combine, project, smo,
)
table = PyCapsule_New(&loops, NULL, NULL)
