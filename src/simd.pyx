"""Choose the build of the vector loops that suits the processor."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from .platform cimport cpu_has_avx2, cpu_has_avx512

import os
from importlib import import_module

cdef const Loops* single
cdef const Loops* double_
cdef str chosen


def available():
    """The instruction sets that this processor has, the fastest first."""
    return ["avx512"] * <bint>cpu_has_avx512() + ["avx2"] * <bint>cpu_has_avx2() + ["baseline"]


def current():
    return chosen


def use(str name):
    """Use this instruction set for the points and kernels that are made from now on."""
    global single, double_, chosen
    if name not in available():
        raise ValueError(f"SVM_EXT_SIMD must be one of {available()} on this processor, got {name!r}.")
    single, double_, chosen = load(name, "float32"), load(name, "float64"), name


cdef const Loops* load(str name, str precision) except NULL:
    module = import_module(f"svm_ext._core.loops_{name}_{precision}")
    return <const Loops*>PyCapsule_GetPointer(module.table, NULL)


cdef const Loops* loops_for(Py_ssize_t itemsize) except NULL:
    return single if itemsize == sizeof(float) else double_


use(os.environ.get("SVM_EXT_SIMD", "").lower() or available()[0])
