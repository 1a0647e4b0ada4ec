/* One run's step of SGD on a chain of dense layers and ReLUs, or on a Gaussian over it. Python owns all memory.
 *
 * A layer's weights are a row for each input and then the biases, each padded to whole vectors. Signals are
 * padded likewise. Padding has no noise and no gradient, so it stays zero.
 */

#include <math.h>

#include "products.h"

enum { BLOCK = 8, AHEAD = 16 }; /* vectors */

/* What the runs of a stack share. */
typedef struct {
    int64_t layers, size, rows; /* size: of the weights, in vectors */
    const int64_t *widths;      /* of the inputs, and of each layer */
    const float *x;
    const int64_t *y, *other;   /* after mixup a row has another label, and otherwise the same twice */
    double share;               /* of the first label */
    const float *background;    /* each input's usual value, or NULL if too many entries differ from it */
    Sparse by_row, by_input;    /* x less the background */
    Vector *noise, *weights, *gradient;
    Vector **signals, **errors; /* each layer's outputs, and the loss's gradient there, with a row to spare */
    Vector *turned;             /* one layer's weights, transposed */
    Vector **masks;             /* dropout's factors for each hidden layer's outputs, or NULL */
} Shared;

typedef struct {
    Vector *mean, *rho, *mean_velocity, *rho_velocity, *anchor_mean, *anchor_precision;
    double lr, momentum;
    double kl, loss; /* as `forward` left them */
} Run;

int lanes(void) { return LANES; }

int band(void) { return BAND; }

/* List the entries of x less the background: by row, or transposed. */
INLINE void list(const Shared *s, Sparse *into, int by_input) {
    int64_t inputs = s->widths[0];
    into->height = by_input ? inputs : s->rows;
    into->depth = by_input ? s->rows : inputs;
    Sparse to = *into;
    int32_t count = 0;
    for (int64_t first = 0; first < to.depth; first += BAND)
        for (int64_t i = 0; i < to.height; i++) {
            if (by_input && !first) { /* The background meets the errors' sum, in the spare row. */
                to.places[count] = s->rows;
                to.values[count++] = s->background[i];
            }
            for (int64_t k = first; k < first + BAND && k < to.depth; k++) {
                int64_t row = by_input ? k : i, input = by_input ? i : k;
                float value = s->x[row * inputs + input] - s->background[input];
                to.places[count] = k;
                to.values[count] = value;
                count += value != 0;
            }
            *++to.starts = count;
        }
}

/* Prepare a new batch for the sparse products. */
void compress(Shared *s) {
    list(s, &s->by_row, 0);
    list(s, &s->by_input, 1);
}

/* Make softplus(rho) and exp(-|rho|) for a block. As part of a longer loop, they would be too long a chain for
 * the CPU to overlap its turns. Making them twice a step costs less than fetching them from memory.
 */
INLINE void scales(const Vector *rho, int64_t count, Vector *small, Vector *scale) {
    for (int64_t j = 0; j < count; j++) small[j] = exp_of_negative(choose(rho[j] > 0.0f, -rho[j], rho[j]));
    for (int64_t j = 0; j < count; j++) scale[j] = choose(rho[j] > 0.0f, rho[j], ZERO) + log1p_near_zero(small[j]);
}

/* The CPU's own prefetcher falls behind so many streams. A prefetch past the end does no harm. */
INLINE void fetch(Shared s, Run run, int64_t i) {
    __builtin_prefetch(run.mean + i);
    __builtin_prefetch(run.rho + i);
    __builtin_prefetch(run.anchor_mean + i);
    __builtin_prefetch(run.anchor_precision + i);
    __builtin_prefetch(s.noise + i);
}

/* Draw the weights, and return the KL. In powers of ratio - 1, its terms lose little to cancellation. */
static double draw(Shared s, Run run) {
    Vector sum = ZERO, small[BLOCK], scale[BLOCK];
    for (int64_t first = 0; first < s.size; first += BLOCK) {
        int64_t count = s.size - first < BLOCK ? s.size - first : BLOCK;
        scales(run.rho + first, count, small, scale);
        for (int64_t j = 0, i = first; j < count; j++, i++) {
            fetch(s, run, i + AHEAD);
            __builtin_prefetch(s.weights + i + AHEAD);
            Vector shift = (run.mean[i] - run.anchor_mean[i]) * run.anchor_precision[i];
            Vector ratio = scale[j] * run.anchor_precision[i], excess = ratio - 1.0f;
            sum += 0.5f * (shift * shift + excess * excess) + (excess - logarithm(ratio));
            s.weights[i] = run.mean[i] + scale[j] * s.noise[i];
        }
    }
    double kl = 0;
    for (int lane = 0; lane < LANES; lane++) kl += sum[lane];
    return kl;
}

static Dense inputs_of(const Shared *s, int64_t layer) {
    int64_t inputs = s->widths[layer];
    if (!layer) return (Dense){s->x, s->rows, inputs, inputs, 1};
    return (Dense){(float *)s->signals[layer - 1], s->rows, inputs, vectors_for(inputs) * LANES, 1};
}

/* Return the mean cross-entropy, each row's cut off at `most`, and leave the gradient of their sum. */
static double cross_entropy(const Shared *s, double most) {
    int64_t classes = s->widths[s->layers], stride = vectors_for(classes) * LANES;
    double sum = 0;
    for (int64_t row = 0; row < s->rows; row++) {
        float *logits = (float *)s->signals[s->layers - 1] + row * stride;
        float *error = (float *)s->errors[s->layers - 1] + row * stride, top = logits[0], total = 0;
        for (int64_t c = 1; c < classes; c++) top = logits[c] > top ? logits[c] : top;
        for (int64_t c = 0; c < classes; c++) total += error[c] = expf(logits[c] - top);
        int64_t labels[] = {s->y[row], s->other[row]};
        float shares[] = {s->share, 1 - s->share}, counts[2];
        for (int i = 0; i < 2; i++) {
            float loss = logf(total) - (logits[labels[i]] - top);
            counts[i] = loss > most ? 0 : shares[i];
            sum += shares[i] * (loss > most ? most : loss);
        }
        for (int64_t c = 0; c < classes; c++) error[c] *= (counts[0] + counts[1]) / total;
        for (int i = 0; i < 2; i++) error[labels[i]] -= counts[i];
    }
    return sum / s->rows;
}

/* Leave each layer's outputs in `signals`. */
static void pass_forward(const Shared *s, const Vector *weights) {
    for (int64_t layer = 0; layer < s->layers; layer++) {
        int64_t inputs = s->widths[layer], width = vectors_for(s->widths[layer + 1]), count = s->rows * width;
        const Vector *bias = weights + inputs * width;
        Vector *out = s->signals[layer], *spare = out + count;
        if (layer || !s->background) {
            dense_product(out, bias, inputs_of(s, layer), weights, width);
        } else {
            for (int64_t v = 0; v < width; v++) spare[v] = bias[v];
            for (int64_t input = 0; input < inputs; input++)
                for (int64_t v = 0; v < width; v++) spare[v] += s->background[input] * weights[input * width + v];
            sparse_product(out, spare, s->by_row, weights, width);
        }
        if (layer == s->layers - 1) return;
        for (int64_t i = 0; i < count; i++) out[i] = choose(out[i] < 0.0f, ZERO, out[i]);
        if (s->masks[layer])
            for (int64_t i = 0; i < count; i++) out[i] *= s->masks[layer][i];
        weights = bias + width;
    }
}

void forward(Shared *s, Run *run, double most_loss) {
    run->kl = draw(*s, *run);
    pass_forward(s, s->weights);
    run->loss = cross_entropy(s, most_loss);
}

/* Carry a layer's errors to the layer before it. */
static void pass_back(const Shared *s, int64_t layer, const float *weights) {
    int64_t inputs = s->widths[layer], outputs = s->widths[layer + 1];
    int64_t width = vectors_for(inputs), stride = vectors_for(outputs) * LANES;
    for (int64_t output = 0; output < outputs; output++) {
        float *row = (float *)(s->turned + output * width);
        s->turned[(output + 1) * width - 1] = ZERO;
        for (int64_t input = 0; input < inputs; input++) row[input] = weights[input * stride + output];
    }
    Vector *out = s->errors[layer - 1], *signal = s->signals[layer - 1];
    dense_product(out, 0, (Dense){(float *)s->errors[layer], s->rows, outputs, stride, 1}, s->turned, width);
    for (int64_t i = 0; i < s->rows * width; i++) out[i] = choose(signal[i] > 0.0f, out[i], ZERO);
    if (s->masks[layer - 1])
        for (int64_t i = 0; i < s->rows * width; i++) out[i] *= s->masks[layer - 1][i];
}

static void descend(Shared s, Run run, float at_loss, float at_kl) {
    float lr = run.lr, momentum = run.momentum;
    Vector small[BLOCK], scale[BLOCK];
    for (int64_t first = 0; first < s.size; first += BLOCK) {
        int64_t count = s.size - first < BLOCK ? s.size - first : BLOCK;
        scales(run.rho + first, count, small, scale);
        for (int64_t j = 0, i = first; j < count; j++, i++) {
            fetch(s, run, i + AHEAD);
            __builtin_prefetch(s.gradient + i + AHEAD);
            __builtin_prefetch(run.mean_velocity + i + AHEAD);
            __builtin_prefetch(run.rho_velocity + i + AHEAD);
            Vector gradient = at_loss * s.gradient[i], precision = run.anchor_precision[i];
            Vector excess = scale[j] * precision - 1.0f;
            /* The derivative of ln(scale) in rho, and the objective's in the mean and in ln(scale). */
            Vector slope = choose(run.rho[i] > 0.0f, ZERO + 1.0f, small[j]) / ((1.0f + small[j]) * scale[j]);
            Vector at_mean = gradient + at_kl * (run.mean[i] - run.anchor_mean[i]) * precision * precision;
            Vector at_log = gradient * s.noise[i] * scale[j] + at_kl * excess * (excess + 2.0f);
            run.mean[i] -= lr * (run.mean_velocity[i] = momentum * run.mean_velocity[i] + at_mean);
            run.rho[i] -= lr * (run.rho_velocity[i] = momentum * run.rho_velocity[i] + at_log * slope);
        }
    }
}

/* Leave the gradient of the rows' summed loss. */
static void differentiate(const Shared *s, const Vector *weights) {
    int64_t offset = s->size;
    for (int64_t layer = s->layers - 1; layer >= 0; layer--) {
        int64_t inputs = s->widths[layer], width = vectors_for(s->widths[layer + 1]);
        offset -= (inputs + 1) * width;
        Vector *errors = s->errors[layer], *gradient = s->gradient + offset;
        for (int64_t v = 0; v < width; v++) {
            Vector sum = ZERO;
            for (int64_t row = 0; row < s->rows; row++) sum += errors[row * width + v];
            gradient[inputs * width + v] = errors[s->rows * width + v] = sum;
        }
        if (layer || !s->background) dense_product(gradient, 0, transposed(inputs_of(s, layer)), errors, width);
        else sparse_product(gradient, 0, s->by_input, errors, width);
        if (layer) pass_back(s, layer, (const float *)(weights + offset));
    }
}

/* Finish the step that `forward` began, given the objective's derivatives in the loss and the KL. */
void backward(Shared *s, Run *run, double at_loss, double at_kl) {
    differentiate(s, s->weights);
    descend(*s, *run, at_loss / s->rows, at_kl);
}

/* A whole step on a plain network's cross-entropy. Its weights are the run's mean. */
void point_step(Shared *s, Run *run) {
    pass_forward(s, run->mean);
    run->loss = cross_entropy(s, INFINITY);
    differentiate(s, run->mean);
    float lr = run->lr, momentum = run->momentum, at_loss = 1.0 / s->rows;
    Vector *mean = run->mean, *velocity = run->mean_velocity, *gradient = s->gradient;
    for (int64_t i = 0, size = s->size; i < size; i++)
        mean[i] -= lr * (velocity[i] = momentum * velocity[i] + at_loss * gradient[i]);
}
