"""Scratch memory that grows on demand, and arithmetic on sizes. None of it needs the GIL."""

from libc.stdint cimport int32_t, int64_t

from .platform cimport allocate_aligned, free_aligned


cdef struct Buffer:  # A buffer that is all zeros is empty.
    void* data
    size_t size


cdef inline void* reserve(Buffer* buffer, size_t size) except NULL nogil:
    """Return at least `size` bytes. Growing the buffer loses its contents."""
    if size > buffer.size or buffer.data == NULL:
        release(buffer)
        buffer.data = allocate_aligned(max(size, 1))
        if buffer.data == NULL:
            with gil:
                raise MemoryError(f"Unable to allocate {size / 2**20:.0f} MiB of working memory.")
        buffer.size = size
    return buffer.data


cdef inline void release(Buffer* buffer) noexcept nogil:
    free_aligned(buffer.data)
    buffer.data = NULL
    buffer.size = 0


cdef inline void* carve(char** cursor, size_t size) noexcept nogil:
    """Return the next `size` bytes of a buffer, and move the cursor to the cache line after them."""
    cdef char* start = cursor[0]
    cursor[0] += round_up(size, 64)
    return start


cdef inline Py_ssize_t vector_bytes(Py_ssize_t count) noexcept nogil:
    """Return the size of so many doubles, with the padding that the vector loops may write."""
    return round_up(count, 16) * sizeof(double)


cdef inline double* carve_vector(char** cursor, Py_ssize_t count) noexcept nogil:
    return <double*>carve(cursor, vector_bytes(count))


ctypedef fused element:
    unsigned char
    int32_t
    int64_t
    float
    double


cdef inline const element* data_of(const element[::1] array) noexcept nogil:
    """Return the start of an array. An empty array has one too, because NULL means that there is no array."""
    cdef const char* nothing = ""
    return &array[0] if array.shape[0] else <const element*>nothing


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return (count + unit - 1) // unit


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return ceil_div(count, unit) * unit
