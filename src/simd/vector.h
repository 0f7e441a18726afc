/* The target's native vector of `real`, and the few operations that C's operators lack.
 *
 * The compiler's flags choose the instruction set; SVM_EXT_DOUBLE chooses float64 over float32.
 */
#ifndef SVM_EXT_VECTOR_H
#define SVM_EXT_VECTOR_H

#include <float.h>
#include <stdint.h>

/* A tile of dot products is as large as lets its sums, one row of operands and a broadcast stay in registers. */
#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define TILE_VECTORS 4
#define NATIVE(name, ps_or_pd) _mm512_##name##_##ps_or_pd
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define TILE_VECTORS 2
#define NATIVE(name, ps_or_pd) _mm256_##name##_##ps_or_pd
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#define TILE_VECTORS 4
#else
#define VECTOR_BYTES 16
#define TILE_VECTORS 2
#endif
#define TILE_ROWS 6

/* EXP2_SERIES is the Chebyshev fit of (2^r - 1) / r on [-1/2, 1/2], highest power first.
 * Exponents stop at EXP2_FLOOR. In float64 that gives an exact zero. In float32 it gives a
 * negligible value far above the subnormal numbers, on which many processors are slow. */
#ifdef SVM_EXT_DOUBLE
typedef double real;
typedef uint64_t word;
#define LANES (VECTOR_BYTES / 8)
#define X86(name) NATIVE(name, pd)
#define NEON(name) name##_f64
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define EPSILON DBL_EPSILON
#define TINY DBL_MIN
#define EXP2_FLOOR (-1023.0)
static const real EXP2_SERIES[] = {
    4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
    1.525273382983612e-05,  0.0001540353044173605, 0.0013333558146416936,  0.009618129107606888,
    0.0555041086648216,     0.24022650695910097,   0.6931471805599453};
#else
typedef float real;
typedef uint32_t word;
#define LANES (VECTOR_BYTES / 4)
#define X86(name) NATIVE(name, ps)
#define NEON(name) name##_f32
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define EPSILON FLT_EPSILON
#define TINY FLT_MIN
#define EXP2_FLOOR (-60.0f)
static const real EXP2_SERIES[] = {1.54531629e-4f, 1.33908634e-3f, 9.61808256e-3f,
                                   5.55035711e-2f, 0.240226508f,   0.693147188f};
#endif
#define EXP2_TERMS ((int)(sizeof EXP2_SERIES / sizeof(real)))

/* Adding ROUNDER rounds a small number to an integer, and leaves it, biased, in the low bits. */
#define ROUNDER ((real)(((word)3 << (MANTISSA_BITS - 1)) + EXPONENT_BIAS))

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef word mask __attribute__((vector_size(VECTOR_BYTES)));
typedef vec unaligned_vec __attribute__((aligned(sizeof(real)), may_alias));

/* A function with this return type is always inlined, so constant arguments specialise its loops. */
#define INLINED_VOID __attribute__((always_inline)) void

static inline vec load(const real *from) { return *(const unaligned_vec *)from; }
static inline void store(real *to, vec a) { *(unaligned_vec *)to = a; }
static inline vec splat(real x) { return x - (vec){0}; }
static inline real lane(vec a, int i) { return a[i]; }

/* In each lane, return a >= b ? yes : no. */
static inline vec if_at_least(vec a, vec b, vec yes, vec no) {
#if defined(__AVX512F__) && defined(SVM_EXT_DOUBLE)
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_GE_OQ), no, yes);
#elif defined(__AVX512F__)
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_GE_OQ), no, yes);
#else
    mask chosen = (mask)(a >= b);
    return (vec)((chosen & (mask)yes) | (~chosen & (mask)no));
#endif
}

/* maximum and minimum give b where a is NaN. muladd is a * b + c, fused where the target can. */
#ifdef NATIVE
static inline vec maximum(vec a, vec b) { return X86(max)(a, b); }
static inline vec minimum(vec a, vec b) { return X86(min)(a, b); }
static inline vec muladd(vec a, vec b, vec c) { return X86(fmadd)(a, b, c); }
#elif defined(__aarch64__)
static inline vec maximum(vec a, vec b) { return NEON(vmaxnmq)(a, b); }
static inline vec minimum(vec a, vec b) { return NEON(vminnmq)(a, b); }
static inline vec muladd(vec a, vec b, vec c) { return NEON(vfmaq)(c, a, b); }
#else
static inline vec maximum(vec a, vec b) { return if_at_least(a, b, a, b); }
static inline vec minimum(vec a, vec b) { return if_at_least(b, a, a, b); }
static inline vec muladd(vec a, vec b, vec c) { return a * b + c; }
#endif

/* A float32 lane can instead hold a pair of int16, or an int32 sum of their products. On x86, one instruction
 * multiplies twice as many of those as of floats. */
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
#if defined(NATIVE) && !defined(SVM_EXT_DOUBLE)
#define HAS_INT16_PRODUCTS 1
static inline vec muladd_int16(vec a, vec b, vec c) {
    vec products; /* Given intrinsics, compilers form all of a tile's products first, and run out of registers. */
    __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(c), "=&v"(products) : "v"(a), "v"(b));
    return c;
}
static inline vec from_int32(vec a) { return __builtin_convertvector((ints)a, vec); }
#else
#define HAS_INT16_PRODUCTS 0
#define muladd_int16(a, b, c) (c)
#define from_int32(a) (a)
#endif

/* A vector of float64 whatever `real` is, for sums of reals times float64 weights. */
#define DOUBLE_LANES (VECTOR_BYTES / 8)
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef doubles unaligned_doubles __attribute__((aligned(8), may_alias));

static inline doubles load_doubles(const double *from) { return *(const unaligned_doubles *)from; }
static inline void store_doubles(double *to, doubles a) { *(unaligned_doubles *)to = a; }
static inline doubles splat_doubles(double x) { return x - (doubles){0}; }

static inline doubles load_widened(const real *from) {
#if defined(SVM_EXT_DOUBLE)
    return load_doubles(from);
#elif defined(__AVX512F__)
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return (doubles){from[0], from[1]};
#endif
}

/* This keeps the compiler from loading a vector again for each of its uses. */
static inline doubles in_register(doubles a) {
#ifdef NATIVE
    __asm__("" : "+v"(a));
#endif
    return a;
}

static inline double sum_of_lanes(doubles a) {
    double sums[2] = {a[0], a[1]};
    for (int i = 2; i < DOUBLE_LANES; i++) sums[i % 2] += a[i];
    return sums[0] + sums[1];
}

static inline doubles muladd_doubles(doubles a, doubles b, doubles c) {
#ifdef NATIVE
    return NATIVE(fmadd, pd)(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

/* Return 2^n, given n + ROUNDER. */
static inline vec power_of_two(vec rounded) { return (vec)((mask)rounded << MANTISSA_BITS); }

/* EACH_LANE(f, k) is the list f(0, k), f(1, k), ... f(LANES - 1, k). */
#define EACH_2(f, k, i) f(i, k), f((i) + 1, k)
#define EACH_4(f, k, i) EACH_2(f, k, i), EACH_2(f, k, (i) + 2)
#define EACH_8(f, k, i) EACH_4(f, k, i), EACH_4(f, k, (i) + 4)
#if LANES == 16
#define EACH_LANE(f, k) EACH_8(f, k, 0), EACH_8(f, k, 8)
#elif LANES == 8
#define EACH_LANE(f, k) EACH_8(f, k, 0)
#elif LANES == 4
#define EACH_LANE(f, k) EACH_4(f, k, 0)
#else
#define EACH_LANE(f, k) EACH_2(f, k, 0)
#endif
#define LANE_BITS __builtin_ctz(LANES)
#ifdef __clang__
#define SHUFFLE(a, b, f, k) __builtin_shufflevector(a, b, EACH_LANE(f, k))
#else
#define SHUFFLE(a, b, f, k) __builtin_shuffle(a, b, (mask){EACH_LANE(f, k)})
#endif

/* Interleave the low, or the high, halves of two vectors. */
#define ZIPPED(i, first) ((first) + (i) / 2 + (i) % 2 * LANES)
static inline vec zip_low(vec a, vec b) { return SHUFFLE(a, b, ZIPPED, 0); }
static inline vec zip_high(vec a, vec b) { return SHUFFLE(a, b, ZIPPED, LANES / 2); }

/* Return the largest lane in every lane. */
#define SWAPPED(i, distance) ((i) ^ (distance))
static inline vec largest(vec a) {
    a = maximum(a, SHUFFLE(a, a, SWAPPED, 1));
    if (LANES > 2) a = maximum(a, SHUFFLE(a, a, SWAPPED, 2 % LANES));
    if (LANES > 4) a = maximum(a, SHUFFLE(a, a, SWAPPED, 4 % LANES));
    if (LANES > 8) a = maximum(a, SHUFFLE(a, a, SWAPPED, 8 % LANES));
    return a;
}

#endif
