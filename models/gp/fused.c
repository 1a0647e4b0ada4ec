/* Products with the matrix of a sum of stationary kernels, and their gradient, with no entry ever stored.

   Rows are subtracted before they are scaled, so distances cannot cancel. `xt` holds the rows column by column,
   each padded to `stride` numbers, a multiple of STEP. The vectors are padded with zeros. */

#include <stdint.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#define IN_REGISTER "+w"
#else
#include <immintrin.h>
#define IN_REGISTER "+v"
#endif

/* With SINGLE, `multiply` works in float32, and there is nothing else. No bound may rest on that. */
#ifdef SINGLE
#define EITHER(single, full) single
#else
#define EITHER(single, full) full
#endif

#if defined(__AVX512F__)
#define LANES EITHER(16, 8)
#define ROOT EITHER(_mm512_sqrt_ps, _mm512_sqrt_pd)
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES EITHER(8, 4)
#define ROOT EITHER(_mm256_sqrt_ps, _mm256_sqrt_pd)
#elif defined(__aarch64__)
#define LANES EITHER(4, 2)
#define ROOT EITHER(vsqrtq_f32, vsqrtq_f64)
#else
#error "this is written for AVX2, AVX-512 and 64-bit ARM"
#endif

#define WAYS 4 /* vectors in flight, which hides the latency of the series */
#define STEP (WAYS * LANES)
#define TILE 256 /* rows, whose columns stay in the first cache */
#define BAND 96 /* by DEPTH entries, which stay in the second cache */
#define DEPTH 192
#define WIDE (3 * LANES) /* by TALL sums, which stay in registers */
#define TALL (LANES == 8 ? 8 : 4)
#define DOWN _Pragma("GCC unroll 8") for (int w = 0; w < TALL; w++)
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define THRICE _Pragma("GCC unroll 3") for (int t = 0; t < 3; t++)
#define MOST_COLUMNS 64
#define INLINE static inline __attribute__((always_inline))
#define EACH _Pragma("GCC unroll 4") for (int w = 0; w < WAYS; w++)
#define AT(array, place) (*(Vector *)((array) + (place) + w * LANES))

#define FARTHEST EITHER(40, 200) /* the kernel stops falling at exp(-FARTHEST), before numbers get slow */

typedef EITHER(float, double) Real;
typedef Real Vector __attribute__((vector_size(sizeof(Real) * LANES), aligned(sizeof(Real)), may_alias));
typedef EITHER(int32_t, int64_t) Bits __attribute__((vector_size(sizeof(Real) * LANES)));

enum { RBF, MATERN12, MATERN32, MATERN52 };

typedef struct {
    int64_t terms, columns, rows, stride;
    const int64_t *kinds;
    const Real *scales, *stretch, *xt; /* `stretch` has each term's columns in turn */
} Kernel;

static const Vector ZERO = {0};
const int64_t panel_width = WIDE;

INLINE Real total(Vector sums) {
    Real sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    return sum;
}

/* exp(-x) for x >= 0, as 2^k exp(r) with |r| <= ln(2) / 2. */
INLINE void decay(const Vector *x, Vector *out) {
    static const Real TERMS[] = {1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320,
        1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1, 1};
    const Real shift = EITHER(0x1.8p23, 0x1.8p52), log2e = 1.4426950408889634;
    const Real ln2[] = {EITHER(0.693359375, 0.6931471803691238), EITHER(-2.12194440e-4, 1.9082149292705877e-10)};
    const int first = EITHER(6, 0);
    Vector r[WAYS], shifted[WAYS];
    EACH {
        shifted[w] = x[w] * -log2e + shift; /* leaves k in the last bits */
        Vector k = shifted[w] - shift;
        r[w] = (k * -ln2[0] - x[w]) - k * ln2[1]; /* ln(2) in two parts */
        out[w] = ZERO + TERMS[first];
    }
    _Pragma("GCC unroll 12") for (int term = first + 1; term < 13; term++) EACH out[w] = out[w] * r[w] + TERMS[term];
    EACH out[w] = (Vector)((Bits)out[w] + ((Bits)shifted[w] << EITHER(23, 52)));
}

/* For a row and STEP others: one term without its scale, and -2 times its slope in the squared distance. */
INLINE void entries(const Kernel *k, int64_t term, const Real *row, int64_t j, Vector *value, Vector *slope) {
    const int64_t kind = k->kinds[term];
    Vector r[WAYS] = {{0}}, fall[WAYS];
    for (int64_t c = 0; c < k->columns; c++) EACH {
        Vector gap = (AT(k->xt, c * k->stride + j) - row[c]) * k->stretch[term * k->columns + c];
        r[w] += gap * gap;
    }
    EACH {
        if (kind == RBF) r[w] /= 2;
        else r[w] = (Vector)ROOT(r[w]);
        Bits near = r[w] < FARTHEST;
        r[w] = (Vector)((near & (Bits)r[w]) | (~near & (Bits)(ZERO + FARTHEST)));
    }
    decay(r, fall);
    EACH {
        value[w] = slope[w] = fall[w];
        if (kind == MATERN12) slope[w] = (Vector)((r[w] > 0) & (Bits)(fall[w] / r[w]));
        if (kind == MATERN32) value[w] += r[w] * fall[w];
        if (kind == MATERN52) {
            slope[w] = (fall[w] + r[w] * fall[w]) * (Real)(1.0 / 3);
            value[w] += r[w] * fall[w] * (1 + r[w] * (Real)(1.0 / 3));
        }
    }
}

INLINE void summed(const Kernel *k, const Real *row, int64_t j, Vector *sum) {
    Vector value[WAYS], slope[WAYS];
    EACH sum[w] = ZERO;
    for (int64_t term = 0; term < k->terms; term++) {
        entries(k, term, row, j, value, slope);
        EACH sum[w] += k->scales[term] * value[w];
    }
}

INLINE void take_row(const Kernel *k, int64_t i, Real *row) {
    for (int64_t c = 0; c < k->columns; c++) row[c] = k->xt[c * k->stride + i];
}

/* Add to `out` what the tiles of columns `first`, `first + every`, ... and their mirror images give of Kv. */
void multiply(int64_t first, int64_t every, const Kernel *k, const Real *v, double *out) {
    Real row[MOST_COLUMNS], mirror[TILE] = {0}; /* a tile's rows are summed apart, as long sums lose digits */
    Vector value[WAYS];
    for (int64_t start = first * TILE; start < k->rows; start += every * TILE) {
        int64_t stop = LEAST(start + TILE, k->stride);
        for (int64_t i = start; i < k->rows; i++) {
            Vector sum = ZERO;
            Real mirrored = i < stop ? 0 : v[i];
            take_row(k, i, row);
            for (int64_t j = start; j < stop; j += STEP) {
                summed(k, row, j, value);
                EACH {
                    sum += value[w] * AT(v, j);
                    AT(mirror, j - start) += value[w] * mirrored;
                }
            }
            out[i] += total(sum);
            if ((i + 1) % TILE && i + 1 < k->rows) continue;
            for (int64_t j = start; j < stop; j++) {
                out[j] += mirror[j - start];
                mirror[j - start] = 0;
            }
        }
    }
}

#ifndef SINGLE
/* Add to `out` the product of `height` rows of A, which lie `apart`, with rows `start` on of B. B has `length` rows,
   and comes in panels of WIDE columns. `out` has its `width`, and room for a multiple of TALL rows. */
static void add_product(const double *a, int64_t apart, int64_t height, int64_t depth, const double *b, int64_t start,
    int64_t length, int64_t width, double *out) {
    for (int64_t column = 0; column < width; column += WIDE) {
        const Vector *panel = (const Vector *)(b + column * length + start * WIDE);
        for (int64_t i = 0; i < height; i += TALL) {
            Vector sums[TALL][3] = {{{0}}};
            const double *rows[TALL];
            DOWN rows[w] = a + (i + w < height ? i + w : i) * apart;
            const double *next = (const double *)panel + WIDE * length + i * depth * WIDE / BAND;
            for (int64_t j = 0; j < depth; j++) {
                __builtin_prefetch(next + j * WIDE * TALL / BAND, 0, 2); /* these rows' share of the next panel */
                Vector held[3] = {panel[3 * j], panel[3 * j + 1], panel[3 * j + 2]};
                THRICE __asm__("" : IN_REGISTER(held[t])); /* or they are loaded anew for each row */
                DOWN THRICE sums[w][t] += rows[w][j] * held[t];
            }
            DOWN THRICE ((Vector *)(out + (i + w) * width + column))[t] += sums[w][t];
        }
    }
}

/* Add to `out` the rows of KB in the bands `first`, `first + every`, ... A band is one thread's, so its sums are too. */
void multiply_many(int64_t first, int64_t every, int64_t width, const Kernel *k, const double *b, double *out) {
    double row[MOST_COLUMNS], block[BAND][DEPTH] __attribute__((aligned(64)));
    for (int64_t top = first * BAND; top < k->rows; top += every * BAND) {
        int64_t height = LEAST(BAND, k->rows - top);
        for (int64_t start = 0; start < k->stride; start += DEPTH) {
            int64_t depth = LEAST(DEPTH, k->stride - start);
            for (int64_t i = 0; i < height; i++) {
                take_row(k, top + i, row);
                for (int64_t j = 0; j < depth; j += STEP) summed(k, row, start + j, (Vector *)&block[i][j]);
            }
            add_product(*block, DEPTH, height, depth, b, start, k->stride, width, out + top * width);
        }
    }
}

/* The same for a stored matrix A. */
void multiply_stored(int64_t first, int64_t every, int64_t width, int64_t rows, int64_t length, int64_t apart,
    const double *a, const double *b, double *out) {
    for (int64_t top = first * BAND; top < rows; top += every * BAND)
        for (int64_t start = 0; start < length; start += DEPTH)
            add_product(a + top * apart + start, apart, LEAST(BAND, rows - top), LEAST(DEPTH, length - start), b, start,
                length, width, out + top * width);
}

/* Add `multiply`'s tiles' part of the gradient of left'K right, for one term without its scale: in each
   ln(length-scale), and then in that scale. */
void differentiate(int64_t first, int64_t every, int64_t term, const Kernel *k, const double *left,
    const double *right, double *out) {
    const double *stretch = k->stretch + term * k->columns;
    double row[MOST_COLUMNS];
    Vector value[WAYS], slope[WAYS];
    for (int64_t start = first * TILE; start < k->rows; start += every * TILE) {
        int64_t stop = LEAST(start + TILE, k->stride);
        Vector sums[MOST_COLUMNS + 1] = {{0}};
        for (int64_t i = start; i < k->rows; i++) {
            double mirrored = i < stop ? 0 : right[i];
            take_row(k, i, row);
            for (int64_t j = start; j < stop; j += STEP) {
                entries(k, term, row, j, value, slope);
                EACH {
                    Vector weight = left[i] * AT(right, j) + mirrored * AT(left, j);
                    sums[k->columns] += weight * value[w];
                    slope[w] *= weight;
                }
                for (int64_t c = 0; c < k->columns; c++) {
                    Vector sum = ZERO;
                    EACH {
                        Vector gap = AT(k->xt, c * k->stride + j) - row[c];
                        sum += slope[w] * gap * gap;
                    }
                    sums[c] += sum;
                }
            }
        }
        for (int64_t c = 0; c < k->columns; c++) out[c] += total(sums[c]) * stretch[c] * stretch[c];
        out[k->columns] += total(sums[k->columns]);
    }
}
#endif
