cdef extern from "platform.h" nogil:
    Py_ssize_t atomic_read(Py_ssize_t* counter)
    Py_ssize_t atomic_add(Py_ssize_t* counter, Py_ssize_t step)  # It returns the old value.
    void prefetch(const void* address)
    double larger(double a, double b)
    double smaller(double a, double b)
    bint cpu_has_avx2()
    bint cpu_has_avx512()
    double clock_seconds()
    void yield_processor()
    void sleep_seconds(double seconds)
    void* allocate_aligned(size_t bytes)  # The memory starts on a cache line.
    void free_aligned(void* memory)
