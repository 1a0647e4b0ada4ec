/* out = start + left x right, for a dense or a sparse left.
 *
 * The rows of `out` and `right` are `width` vectors long. `start` is one row, or NULL for zeros.
 * A tile of `out` stays in registers while it is summed.
 */

#include "vectors.h"

enum { TILE_HEIGHT = 6, TILE_WIDTH = 2, STRIP_WIDTH = 13 }; /* they fill AVX2's 16 registers */

/* Entry (i, k) is values[i * down + k * across]. */
typedef struct {
    const float *values;
    int64_t height, depth, down, across;
} Dense;

/* Row i has the entries from starts[i] up to starts[i + 1], in the columns that `places` gives. */
typedef struct {
    int32_t *starts, *places;
    float *values;
} Sparse;

INLINE Dense transposed(Dense of) { return (Dense){of.values, of.depth, of.height, of.across, of.down}; }

INLINE void tiles(int wide, Vector *out, const Vector *start, Dense left, const Vector *right, int64_t width) {
    for (int64_t top = 0; top < left.height; top += TILE_HEIGHT) {
        Vector sum[TILE_HEIGHT][TILE_WIDTH];
        int64_t row[TILE_HEIGHT];
        UNROLLED for (int i = 0; i < TILE_HEIGHT; i++) {
            row[i] = top + i < left.height ? top + i : top; /* past the end, a row is made twice */
            UNROLLED for (int v = 0; v < wide; v++) sum[i][v] = start ? start[v] : ZERO;
        }
        for (int64_t k = 0; k < left.depth; k++)
            UNROLLED for (int i = 0; i < TILE_HEIGHT; i++) {
                float factor = left.values[row[i] * left.down + k * left.across];
                UNROLLED for (int v = 0; v < wide; v++) sum[i][v] += factor * right[k * width + v];
            }
        UNROLLED for (int i = 0; i < TILE_HEIGHT; i++)
            UNROLLED for (int v = 0; v < wide; v++) out[row[i] * width + v] = sum[i][v];
    }
}

INLINE void strips(int wide, Vector *out, const Vector *start, Sparse left, int64_t height, const Vector *right,
                   int64_t width) {
    for (int64_t row = 0; row < height; row++) {
        Vector sum[STRIP_WIDTH];
        UNROLLED for (int v = 0; v < wide; v++) sum[v] = start ? start[v] : ZERO;
        for (int32_t entry = left.starts[row]; entry < left.starts[row + 1]; entry++) {
            const Vector *met = right + left.places[entry] * width;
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
    COVER(tiles, 1, left);
}

static void sparse_product(Vector *out, const Vector *start, Sparse left, int64_t height, const Vector *right,
                           int64_t width) {
    int64_t done = 0;
    COVER(strips, STRIP_WIDTH, left, height);
    COVER(strips, 7, left, height);
    COVER(strips, 3, left, height);
    COVER(strips, 1, left, height);
}
