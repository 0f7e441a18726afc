/* What the core needs from the processor and the operating system. */
#ifndef SVM_EXT_PLATFORM_H
#define SVM_EXT_PLATFORM_H

#include <stdlib.h>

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

#define CACHE_LINE 64

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <windows.h>

static inline double clock_seconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / per_second.QuadPart;
}

static inline void yield_processor(void) { SwitchToThread(); }

/* Sleep() would last until the system's next tick, which can be 16 ms away. A timer of high resolution does not. */
static inline void sleep_seconds(double seconds) {
    const DWORD high_resolution = 2;
    LARGE_INTEGER due = {.QuadPart = (LONGLONG)(-1e7 * seconds)}; /* This counts 100 ns, negative from now. */
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, high_resolution, TIMER_ALL_ACCESS);
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE)) WaitForSingleObject(timer, INFINITE);
    if (timer) CloseHandle(timer);
}

static inline void *allocate_aligned(size_t bytes) { return _aligned_malloc(bytes, CACHE_LINE); }
#define free_aligned _aligned_free

#else
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static inline double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static inline void yield_processor(void) { sched_yield(); }
static inline void sleep_seconds(double seconds) { usleep((useconds_t)(1e6 * seconds)); }

/* Large blocks ask for huge pages, which are several times cheaper to touch for the first time. */
static inline void *allocate_aligned(size_t bytes) {
    const size_t huge_page = 2 << 20;
    void *memory;
    if (posix_memalign(&memory, bytes < huge_page ? CACHE_LINE : huge_page, bytes)) return NULL;
#ifdef MADV_HUGEPAGE
    if (bytes >= huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}
#define free_aligned free
#endif

#endif
