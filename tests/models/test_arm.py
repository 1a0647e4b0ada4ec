"""The C kernels, built for 64-bit ARM and emulated, against plain loops."""

import shutil
import subprocess
from pathlib import Path

import pytest

MODELS = Path(__file__).parents[2] / "models"
GCC, QEMU = "aarch64-linux-gnu-gcc", "qemu-aarch64"
START = """
#include <math.h>
#include <stdlib.h>
#define FILL(a) for (int i = 0; i < sizeof a / sizeof *a; i++) a[i] = drand48() - 0.5
#define FOR(i, n) for (int i = 0; i < n; i++)
"""
STEP = """
#include "pnn/compiled/step.c"
_Alignas(64) float left[7 * 5], right[5 * 36], out[7 * 36];
int main(void) {
    FILL(left); FILL(right);
    dense_product((Vector *)out, 0, (Dense){left, 7, 5, 5, 1}, (Vector *)right, 36 / LANES);
    FOR(i, 7) FOR(j, 36) {
        double sum = 0;
        FOR(k, 5) sum += left[5 * i + k] * right[36 * k + j];
        float x = 1 + sum * sum + j;
        double errors = fabs(out[36 * i + j] - sum) + fabs(logarithm(ZERO + x)[3] - log(x));
        if (!(errors + fabs(exp_of_negative(ZERO - x)[3] / exp(-x) - 1) < 1e-5)) return 1;
    }
}
"""
FUSED = """
#include "gp/fused.c"
Real x[2 * 32], v[32], scales[] = {1}, stretch[] = {1, 3};
double b[32 * WIDE], out[32], many[32 * WIDE];
int main(void) {
    FILL(x); FILL(v); FILL(b);
    Kernel k = {1, 2, 32, 32, (int64_t[]){MATERN32}, scales, stretch, x};
    multiply(0, 1, &k, v, out);
    EITHER(, multiply_many(0, 1, WIDE, &k, b, many));
    FOR(i, 32) FOR(c, WIDE) {
        double sum = 0, other = 0;
        FOR(j, 32) {
            double r = hypot(x[i] - x[j], 3 * (x[32 + i] - x[32 + j]));
            sum += (1 + r) * exp(-r) * v[j], other += (1 + r) * exp(-r) * b[j * WIDE + c];
        }
        if (!(fabs(out[i] - sum) < EITHER(1e-5, 1e-12))) return 1;
        if (!(EITHER(1, fabs(many[i * WIDE + c] - other) < 1e-12))) return 1;
    }
}
"""
POOLED = """
#include "pnn/pooled.c"
enum { IN = 12 }; /* one image of 3 x 3, a filter of 2 x 2, and so one pool, which the last place wins */
float x[9 * IN], weights[4 * IN], gradient[] = {2}, at_x[9 * IN], at_weights[4 * IN];
int main(void) {
    FILL(x); FILL(weights);
    pooled_backward(1, 3, 3, IN, 1, 2, x, weights, gradient, (int64_t[]){3}, at_x, at_weights);
    FOR(i, 3) FOR(j, 3) FOR(c, IN) {
        int place = (3 * i + j) * IN + c, own = (2 * i + j - 3) * IN + c;
        if (at_x[place] != (i && j ? 2 * weights[own] : 0)) return 1;
        if (i && j && at_weights[own] != 2 * x[place]) return 1;
    }
}
"""
CASES = {
    "step": (STEP, "4s", 100),
    "fused": (FUSED, "2d", 100),
    "fused in float32": ("#define SINGLE" + FUSED, "4s", 25),
    "pooled": (POOLED, "4s", 10),
}


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which(GCC) and shutil.which(QEMU)), reason="it needs gcc-aarch64-linux-gnu and qemu-user"
)
@pytest.mark.parametrize(("source", "lanes", "least"), CASES.values(), ids=CASES)
def test_a_kernel_builds_vectorises_and_is_right(source, lanes, least, tmp_path):
    (tmp_path / "t.c").write_text(START + source)
    flags = ["-O2", "-ffp-contract=fast", "-static", "-save-temps", f"-I{MODELS}"]
    subprocess.run([GCC, *flags, "t.c", "-o", "t", "-lm"], cwd=tmp_path, check=True)
    lines = (tmp_path / "t.s").read_text().splitlines()
    assert sum("fmla" in line and f".{lanes}" in line for line in lines) > least
    subprocess.run([QEMU, tmp_path / "t"], check=True)
