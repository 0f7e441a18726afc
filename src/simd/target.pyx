"""The vector loops for one target. Meson builds this module for each instruction set and precision."""

from cpython.pycapsule cimport PyCapsule_New

from .loops cimport PANEL_VECTORS, Loops
from .vector cimport EPSILON, HAS_INT16_PRODUCTS, LANES, real

include "kernel_values.pxi"
include "tiles.pxi"
include "dense.pxi"
include "sparse.pxi"
include "distances.pxi"
include "copies.pxi"
include "sums.pxi"
include "weights.pxi"
include "smo.pxi"

cdef Loops loops = Loops(
    itemsize=sizeof(real),
    lanes=LANES,
    panel_width=PANEL_VECTORS * LANES,
    epsilon=EPSILON,
    has_int16_products=HAS_INT16_PRODUCTS,
    pack=pack,
    unpack=unpack,
    evaluate=evaluate,
    gather=gather,
    reflect=reflect,
    mirror=mirror,
    asymmetry=asymmetry,
    accumulate=accumulate,
    combine=combine,
    project=project,
    evaluate_functions=evaluate_functions,
    precise_norm=precise_norm,
    axpy=axpy,
    dot=dot,
    add_product=add_product,
    smo=smo,
)
table = PyCapsule_New(&loops, NULL, NULL)
