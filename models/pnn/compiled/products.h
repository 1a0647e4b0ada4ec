/* out = start + left x right, for a dense or a sparse left.
 *
 * The rows of `out` and `right` are `width` vectors long. `start` is one row, or NULL for zeros.
 * A tile of `out` stays in registers while it is summed.
 */

#include "vectors.h"

/* A tile or a strip fills the registers: AVX2 has 16, and AVX-512 and ARM have 32. */
enum { TILE_HEIGHT = 6, TILE_WIDTH = LANES == 8 ? 2 : 4, STRIP_WIDTH = 13 };
/* A sparse product takes this many rows of `right` at a time, so that they stay in the first cache. */
enum { BAND = LANES == 16 ? 84 : 64 };

/* Entry (i, k) is values[i * down + k * across]. */
typedef struct {
    const float *values;
    int64_t height, depth, down, across;
} Dense;

/* Band b of row i has the entries from starts[b * height + i] up to the next start, in the columns `places`. */
typedef struct {
    int32_t *starts, *places;
    float *values;
    int64_t height, depth;
} Sparse;

/* Hides where a pointer came from. GCC would otherwise work out each vector's address afresh. */
INLINE const Vector *opaque(const Vector *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

INLINE Dense transposed(Dense of) { return (Dense){of.values, of.depth, of.height, of.across, of.down}; }

INLINE void tiles(int wide, Vector *out, const Vector *start, Dense left, const Vector *right, int64_t width) {
    for (int64_t top = 0; top < left.height; top += TILE_HEIGHT) {
        Vector sum[TILE_HEIGHT][TILE_WIDTH];
        int64_t row[TILE_HEIGHT];
        UNROLLED for (int i = 0; i < TILE_HEIGHT; i++) {
            row[i] = top + i < left.height ? top + i : top; /* past the end, a row is made twice */
            UNROLLED for (int v = 0; v < wide; v++) sum[i][v] = start ? start[v] : ZERO;
        }
        for (int64_t k = 0; k < left.depth; k++) {
            const Vector *met = opaque(right + k * width);
            UNROLLED for (int i = 0; i < TILE_HEIGHT; i++) {
                float factor = left.values[row[i] * left.down + k * left.across];
                UNROLLED for (int v = 0; v < wide; v++) sum[i][v] += factor * met[v];
            }
        }
        UNROLLED for (int i = 0; i < TILE_HEIGHT; i++)
            UNROLLED for (int v = 0; v < wide; v++) out[row[i] * width + v] = sum[i][v];
    }
}

INLINE void strips(int wide, Vector *out, const Vector *start, Sparse left, const Vector *right, int64_t width) {
    const int32_t *starts = left.starts;
    for (int64_t first = 0; first < left.depth; first += BAND)
        for (int64_t row = 0; row < left.height; row++, starts++) {
            if (first && starts[0] == starts[1]) continue;
            const Vector *before = first ? out + row * width : start;
            Vector sum[STRIP_WIDTH];
            UNROLLED for (int v = 0; v < wide; v++) sum[v] = before ? before[v] : ZERO;
            for (int32_t entry = starts[0], end = starts[1]; entry < end; entry++) {
                const Vector *met = opaque(right + left.places[entry] * width);
                UNROLLED for (int v = 0; v < wide; v++) sum[v] += left.values[entry] * met[v];
            }
            UNROLLED for (int v = 0; v < wide; v++) out[row * width + v] = sum[v];
        }
}

/* Covers the columns that are left with parts of one width, which the compiler must know. */
#define COVER(parts, wide, ...)               \
    for (; width - done >= wide; done += wide) \
    parts(wide, out + done, start ? start + done : 0, __VA_ARGS__, right + done, width)

static void dense_product(Vector *out, const Vector *start, Dense left, const Vector *right, int64_t width) {
    int64_t done = 0;
    COVER(tiles, TILE_WIDTH, left);
    if (TILE_WIDTH > 2) {
        COVER(tiles, TILE_WIDTH - 1, left);
        COVER(tiles, 2, left);
    }
    COVER(tiles, 1, left);
}

static void sparse_product(Vector *out, const Vector *start, Sparse left, const Vector *right, int64_t width) {
    int64_t done = 0;
    COVER(strips, STRIP_WIDTH, left);
    COVER(strips, 7, left);
    COVER(strips, 3, left);
    COVER(strips, 1, left);
}
