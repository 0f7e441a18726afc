/* What the core needs from the processor and the operating system. */
#ifndef SVM_EXT_PLATFORM_H
#define SVM_EXT_PLATFORM_H

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define atomic_read(counter) __atomic_load_n(counter, __ATOMIC_ACQUIRE)
#define atomic_add(counter, step) __atomic_fetch_add(counter, step, __ATOMIC_ACQ_REL)

/* The empty statement keeps the compiler from dropping a loop that only prefetches. */
static inline void prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

/* These never branch, which matters where the outcome is random. */
#ifdef __x86_64__
static inline double larger(double a, double b) {
    __asm__("maxsd %1, %0" : "+x"(a) : "x"(b));
    return a;
}
static inline double smaller(double a, double b) {
    __asm__("minsd %1, %0" : "+x"(a) : "x"(b));
    return a;
}
#else
#define larger __builtin_fmax
#define smaller __builtin_fmin
#endif

#ifdef __x86_64__
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define cpu_has_avx512() \
    (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
#else
#define cpu_has_avx2() 0
#define cpu_has_avx512() 0
#endif

static inline double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static inline void yield_processor(void) { sched_yield(); }
static inline void sleep_seconds(double seconds) { usleep((useconds_t)(1e6 * seconds)); }

/* Return memory for free(), aligned to a cache line. Large blocks ask for huge pages, which are
 * several times cheaper to touch for the first time. */
static inline void *allocate_aligned(size_t bytes) {
    const size_t line = 64, huge_page = 2 << 20;
    void *memory;
    if (posix_memalign(&memory, bytes < huge_page ? line : huge_page, bytes)) return NULL;
#ifdef MADV_HUGEPAGE
    if (bytes >= huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

#endif
