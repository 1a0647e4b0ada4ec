/* SIMD vectors of floats, with the few functions that a step needs, each good to about one rounding. */

#include <stdint.h>

#ifndef LANES
#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES 8
#elif defined(__aarch64__)
#define LANES 4
#else
#error "the tiles are sized for AVX2, AVX-512 and 64-bit ARM"
#endif
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef float Vector __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t Bits __attribute__((vector_size(4 * LANES)));

static const Vector ZERO = {0};

/* The vectors that hold this many floats. */
INLINE int64_t vectors_for(int64_t floats) { return (floats + LANES - 1) / LANES; }

INLINE Vector choose(Bits condition, Vector yes, Vector no) {
    return (Vector)((condition & (Bits)yes) | (~condition & (Bits)no));
}

/* exp(x) for x <= 0, as 2^k exp(r) with |r| <= ln(2) / 2. It stops falling at the least normal float. */
INLINE Vector exp_of_negative(Vector x) {
    x = choose(x < -87.0f, ZERO - 87.0f, x);
    Bits k = __builtin_convertvector(x * 1.44269504f - 0.5f, Bits);
    Vector whole = __builtin_convertvector(k, Vector);
    Vector r = (x - whole * 0.693359375f) + whole * 2.12194440e-4f; /* ln(2) in two parts */
    Vector sum = ZERO + 1.0f / 5040;
    sum = sum * r + 1.0f / 720;
    sum = sum * r + 1.0f / 120;
    sum = sum * r + 1.0f / 24;
    sum = sum * r + 1.0f / 6;
    sum = sum * r + 0.5f;
    return ((sum * r + 1.0f) * r + 1.0f) * (Vector)((k + 127) << 23);
}

/* ln(1 + x) for -1/2 <= x <= 1, by the series of 2 artanh(z) in z = x / (2 + x). */
INLINE Vector log1p_near_zero(Vector x) {
    Vector z = x / (2.0f + x), square = z * z, sum = ZERO + 2.0f / 13;
    UNROLLED for (int odd = 11; odd > 0; odd -= 2) sum = sum * square + 2.0f / odd;
    return sum * z;
}

/* ln(x) for a normal x > 0, as k ln(2) + ln(m) with m between sqrt(1/2) and sqrt(2). */
INLINE Vector logarithm(Vector x) {
    Bits k = ((Bits)x - (Bits)(ZERO + 0.70710678f)) >> 23;
    Vector m = (Vector)((Bits)x - k * (1 << 23));
    return __builtin_convertvector(k, Vector) * 0.69314718f + log1p_near_zero(m - 1.0f);
}
