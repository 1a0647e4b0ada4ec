"""The seconds that a GP's steps take, from counts of operations and a machine's speed."""

from dataclasses import dataclass

from boundlab.models.gp.methods import METHODS, SAMPLES


@dataclass(frozen=True)
class Speed:
    """Seconds for one entry of the kernel, and for one multiply-add of a matrix product.

    `fused` is the seconds for an entry of K in the compiled product with a vector, where that is used, and
    `fused_add` for one of its multiply-adds with many vectors.
    The defaults are one laptop core's, and `GPRegressor`'s numbers of inducing points and neighbours.
    """

    entry: float = 5e-9
    multiply_add: float = 5e-11
    inducing: int = 256
    neighbours: int = 32
    fused: float | None = None
    fused_add: float = 0.0

    def product(self, n: int, vectors: int = 1) -> float:
        """Estimate one product with K, none of which is kept. Fused, many vectors take both triangles."""
        if self.fused is None:
            return n * n * (self.entry / 2 + vectors * self.multiply_add)
        return n * n * (self.fused * min(vectors, 2) + vectors * self.fused_add)

    def setup(self, method: str, n: int) -> float:
        """Estimate the choice of inducing points and neighbours."""
        greedy = n * self.inducing * (4 * self.entry + 4 * self.inducing * self.multiply_add)
        return greedy + (method == "neighbour") * (n * (n + 3 * (4 * self.neighbours) ** 2) * self.entry)

    def evaluation(self, method: str, n: int) -> float:
        """Estimate the objective and its gradient, less any conjugate gradients that can be cut short."""
        if method == "exact":
            return n**3 * self.multiply_add + 5 * self.product(n)
        seconds = n * self.inducing * (8 * self.entry + 10 * self.inducing * self.multiply_add)
        seconds += (method != "sgpr") * 6 * self.product(n)
        seconds += (method in ("osgpr", "cglb-expensive")) * 3 * self.product(n, self.inducing)
        seconds += (method == "neighbour") * 20 * n * self.neighbours**2 * self.entry
        return seconds + (method == "iterative") * (self.setup(method, n) + 60 * self.product(n, 11))

    def training(self, method: str, n: int, max_iter: int) -> float:
        """Estimate a whole fit, with its warm-up and conjugate gradients."""
        _, steps, settles = METHODS[method]
        kept = (
            self.product(n) / 6 if method != "iterative" else 0
        )  # blocks of K are mostly kept between steps
        step = 0.02 + self.evaluation(method, n) + steps * kept
        return 1.2 * min(max_iter, settles or max_iter) * step + (3e-3 * n if settles else 0)

    def sampled_training(self, n: int) -> float:
        """Estimate a fit to a sample, with time to try each kernel: finding neighbours, and the steps."""
        return 1.5 * SAMPLES[0] * (10 * n + 1000 * self.neighbours**2) * self.entry

    def bracket(self, method: str, n: int) -> float:
        """Estimate the bracket and the predictor, less their conjugate gradients."""
        if method == "exact":
            return n**3 / 3 * self.multiply_add + 2 * self.product(n)
        if method == "iterative":
            return 2 * self.evaluation(method, n) + 100 * self.product(n)
        projection = (method == "neighbour") * self.product(n, self.inducing)
        return self.evaluation(method, n) / 2 + 2 * self.product(n) + projection

    def prediction(self, method: str, n: int) -> float:
        """Estimate one new row's mean and variance."""
        if method == "exact":
            return n * (self.entry + n * self.multiply_add)
        conditioned = n * (2 * self.entry + 2 * self.inducing * self.multiply_add)
        conditioned += (4 * self.neighbours) ** 2 * (3 * self.entry + 2 * self.inducing * self.multiply_add)
        return 2 * n * self.entry + (method == "neighbour") * conditioned
