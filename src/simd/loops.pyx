"""Choose the build of the vector loops that suits the processor."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from ..runtime.platform cimport cpu_has_avx2, cpu_has_avx512

import os
from importlib import import_module

cdef const Loops* float32_loops
cdef const Loops* float64_loops
cdef str chosen


def available():
    """Return the instruction sets that this processor has, the fastest first."""
    return ["avx512"] * <bint>cpu_has_avx512() + ["avx2"] * <bint>cpu_has_avx2() + ["baseline"]


def current():
    return chosen


def use(str name):
    """Use this instruction set for the points and kernels that are made from now on."""
    global float32_loops, float64_loops, chosen
    if name not in available():
        raise ValueError(f"SVM_EXT_SIMD must be one of {available()} on this processor, got {name!r}.")
    float32_loops = load(name, "float32")
    float64_loops = load(name, "float64")
    chosen = name


cdef const Loops* load(str name, str precision) except NULL:
    module = import_module(f"svm_ext._core.simd.{name}_{precision}")
    return <const Loops*>PyCapsule_GetPointer(module.table, NULL)


cdef const Loops* loops_for(Py_ssize_t itemsize) noexcept nogil:
    return float32_loops if itemsize == sizeof(float) else float64_loops


use(os.environ.get("SVM_EXT_SIMD", "").lower() or available()[0])
