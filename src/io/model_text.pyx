"""The support vectors of a LIBSVM model file: on each line some coefficients, and then index:value entries."""

from cpython cimport array
from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_AsUTF8
from libc.math cimport isfinite
from libc.stdint cimport INT32_MAX
from libc.stdlib cimport strtoll
from libc.string cimport memcpy, strchr

import array


def parse_vectors(lines, Py_ssize_t width, bint precomputed):
    """Return the coefficients, and the values, indices and bounds of a CSR matrix. Each line must have its end."""
    cdef array.array coefficients = array.array("d"), values = array.array("d")
    cdef array.array indices = array.array("q"), bounds = array.array("q", [0])
    cdef char* at
    cdef double value = 0
    cdef long long index = 0, last
    for line in lines:
        at = after_blanks(<char*>PyUnicode_AsUTF8(line))
        last = -1
        for _ in range(width):
            value = take_number(&at, width)
            array.extend_buffer(coefficients, <char*>&value, 1)
        while at[0] != c"\n":
            index = take_index(&at, width)
            value = take_number(&at, width)
            if not 0 <= index <= INT32_MAX:
                raise ValueError(f"an index must lie between 0 and {INT32_MAX}.")
            if index <= last:
                raise ValueError(
                    f"index {index} follows index {last}, but the indices must ascend. LIBSVM does not sort them, "
                    "so it computes wrong kernel values from such a file. Sort the training data, and train again."
                )
            last = index
            array.extend_buffer(indices, <char*>&index, 1)
            array.extend_buffer(values, <char*>&value, 1)
        if precomputed and not (len(values) == len(bounds) and index == 0 and is_count(value)):
            raise ValueError("with a precomputed kernel the one entry must be 0:serial, counting from 1.")
        bounds.append(len(values))
    return coefficients, values, indices, bounds


cdef long long take_index(char** at, Py_ssize_t width) except? -1:
    cdef char* start = at[0]
    cdef long long index = strtoll(start, at, 10)
    if at[0] == start or at[0][0] != c":":
        raise malformed(start, width)
    at[0] += 1
    return index


cdef double take_number(char** at, Py_ssize_t width) except? -1:
    """Read a number with Python's converter, which unlike C's ignores the locale."""
    cdef char* start = at[0]
    cdef double value
    try:
        value = PyOS_string_to_double(start, at, NULL)
    except ValueError:
        raise malformed(start, width) from None
    if at[0][0] not in b" \t\n":
        raise malformed(start, width)
    if not isfinite(value):
        raise ValueError("a number is not finite.")
    at[0] = after_blanks(at[0])
    return value


cdef char* after_blanks(char* at) noexcept:
    while at[0] in b" \t":
        at += 1
    return at


cdef bint is_count(double value) noexcept:
    return 1 <= value <= INT32_MAX and value == <int>value


cdef malformed(char* rest, Py_ssize_t width):
    found = repr(words[0][:40]) if (words := rest.decode().split()) else "no more"
    return ValueError(f"expected {width} coefficient(s) and then index:value entries, but found {found}.")


def join_vectors(bytes coefficients, Py_ssize_t width, bytes values, const int[::1] indices, const int[::1] bounds):
    """Return the lines of some vectors. `coefficients` and `values` are text already, with a line for each number."""
    cdef const char* coefficient = coefficients
    cdef const char* value = values
    text = bytearray(len(coefficients) + len(values) + len(indices) * len(f"{INT32_MAX}:"))
    cdef char* first = text
    cdef char* out = first
    cdef Py_ssize_t vector, entry
    for vector in range(len(bounds) - 1):
        for _ in range(width):
            out = put_word(out, &coefficient)
        for entry in range(bounds[vector], bounds[vector + 1]):
            out = put_digits(out, indices[entry])
            out[0] = c":"
            out = put_word(out + 1, &value)
        (out - 1)[0] = c"\n"
    return memoryview(text)[:out - first]


cdef char* put_word(char* out, const char** line) except NULL:
    """Copy a line, with a blank in place of its end, and step to the next."""
    cdef const char* end = strchr(line[0], c"\n")
    if end == NULL:
        raise ValueError("There are fewer lines than numbers.")
    cdef Py_ssize_t length = end - line[0]
    memcpy(out, line[0], length)
    out[length] = c" "
    line[0] = end + 1
    return out + length + 1


cdef char* put_digits(char* out, int number) noexcept:
    if number >= 10:
        out = put_digits(out, number // 10)
    out[0] = c"0" + number % 10
    return out + 1
