/* The backward pass of a convolution and the max-pool after it, with channels last.
 *
 * Only the winner of each pool has a gradient, and a ReLU silences about half of those. So this visits an
 * eighth of the patches that a convolution's own backward pass would.
 */

#include "compiled/vectors.h"

typedef float Unaligned __attribute__((vector_size(4 * LANES), may_alias, aligned(4)));
#define AT(floats) ((Unaligned *)(floats))

enum { WIDE = 6 }; /* vectors, of which a line of a patch must have a multiple */

/* `gradient` alone has channels first. `winners` are places among the convolution's outputs. `at_x` and
 * `at_weights` must start at zero. */
void pooled_backward(int64_t images, int64_t height, int64_t width, int64_t inputs, int64_t outputs,
                     int64_t side, const float *x, const float *weights, const float *gradient,
                     const int64_t *winners, float *at_x, float *at_weights) {
    int64_t across = width - side + 1, rows = (height - side + 1) / 2, columns = across / 2;
    int64_t line = side * inputs, starts[columns];
    float factors[columns];
    for (int64_t image = 0; image < images; image++)
        for (int64_t row = 0; row < rows; row++) /* whose few lines of x stay in the first cache */
            for (int64_t output = 0; output < outputs; output++) {
                int64_t count = 0;
                for (int64_t column = 0; column < columns; column++) {
                    int64_t pool = ((image * rows + row) * columns + column) * outputs + output;
                    int64_t y = 2 * row + (winners[pool] >= (2 * row + 1) * across);
                    starts[count] = ((image * height + y) * width + winners[pool] - y * across) * inputs;
                    factors[count] = gradient[((image * outputs + output) * rows + row) * columns + column];
                    count += factors[count] != 0;
                }
                for (int64_t down = 0; down < side; down++)
                    for (int64_t along = 0; along < line; along += WIDE * LANES) {
                        int64_t own = (output * side + down) * line + along;
                        Vector weight[WIDE], sum[WIDE] = {0};
                        UNROLLED for (int k = 0; k < WIDE; k++) weight[k] = AT(weights + own)[k];
                        for (int64_t each = 0; each < count; each++) {
                            int64_t start = starts[each] + down * width * inputs + along;
                            float factor = factors[each];
                            UNROLLED for (int k = 0; k < WIDE; k++) {
                                sum[k] += factor * AT(x + start)[k];
                                AT(at_x + start)[k] += factor * weight[k];
                            }
                        }
                        UNROLLED for (int k = 0; k < WIDE; k++) AT(at_weights + own)[k] += sum[k];
                    }
            }
}
