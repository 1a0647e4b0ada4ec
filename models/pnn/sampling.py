"""Predictions of the stochastic classifier, with fresh weights for every row in every pass.

A dense layer that meets one vector, once, has Gaussian pre-activations, and drawing those is the same as
drawing its weights. Every other parameter (a convolution's, a shared one, a layer's that meets a sequence)
is really drawn. One traced row tells which is which.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.func import vmap
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from boundlab.models.pnn.narrowed import Narrowed
from boundlab.models.pnn.network import DivergedError, Gaussian, Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.randomness import generator, seeded
from boundlab.models.precision import full_precision

_NOISE_AT_ONCE = {"cpu": 2**19, "cuda": 2**25}  # numbers; on a CPU, what stays in the cache
_ROWS_AT_ONCE = 512
_NOISE_KEPT = 2**26  # numbers

_Noise = tuple[slice, int, dict[str, Tensor]]
"""Some rows, a number of passes, and the noise for each of those predictions."""


class Sampler:
    """Predicts each row by itself, so that no row's weights or inputs reach another.

    With `random=False` it uses the mean weights. `example` is one row of inputs. With `repeats` it keeps some
    noise, for runs that share a seed and so would each draw it again.
    """

    def __init__(
        self, network: Network, example: Tensor, *, random: bool = True, repeats: bool = False
    ) -> None:
        self._network = network
        self.vectorised, dense = _trace(network, example)
        self._dense = dense if random else {}
        covered = {*self._dense, *self._dense.values()}
        self._noise_shapes = {name: network.shapes[name][:1] for name in self._dense}
        if random:
            self._noise_shapes |= {n: shape for n, shape in network.shapes.items() if n not in covered}
        self._width = max(1, sum(shape.numel() for shape in self._noise_shapes.values()))
        self._kept: dict[tuple[object, ...], list[_Noise]] = {}
        self._room = _NOISE_KEPT * repeats

    def logits(self, weights: Gaussian, x: Tensor, seed: int, stream: str) -> Tensor:
        """Return the logits of one pass over the rows, of shape (rows, classes)."""
        return torch.cat([logits[0] for _, logits in self._blocks(weights, x, 1, seed, stream)])

    def errors(self, weights: Gaussian, rows: Rows, passes: int, seed: int, stream: str) -> tuple[int, int]:
        """Return the mistakes and the predictions made in whole passes over the rows."""
        wrong, made = self._count(weights, rows, passes, seed, stream)
        return int(wrong.sum()), made

    def row_errors(self, weights: Gaussian, rows: Rows, passes: int, seed: int) -> Tensor:
        """Return each row's share of mistakes, as an estimate on which no bound rests."""
        return self._count(weights, rows, passes, seed, "rows")[0] / passes

    def error_rate(self, weights: Gaussian, rows: Rows, passes: int, seed: int) -> float:
        """Return the share of mistakes, as an estimate on which no bound rests."""
        errors, made = self.errors(weights, rows, passes, seed, "test")
        return errors / made

    def _count(
        self, weights: Gaussian, rows: Rows, passes: int, seed: int, stream: str
    ) -> tuple[Tensor, int]:
        wrong, made = torch.zeros_like(rows.y), 0
        for block, logits in self._blocks(weights, rows.x, passes, seed, stream):
            mistakes = logits.argmax(-1) != rows.y[block]
            wrong[block] += mistakes.sum(0)
            made += mistakes.numel()
        return wrong, made

    def _blocks(
        self, weights: Gaussian, x: Tensor, passes: int, seed: int, stream: str
    ) -> Iterator[tuple[slice, Tensor]]:
        """Yield a slice of the rows with logits of shape (some passes, those rows, classes)."""
        predict = self._predictor(weights)
        with seeded(seed, f"{stream} layers", x.device):
            for block, count, noise in self._noise(x, passes, seed, stream):
                with torch.no_grad(), full_precision(x.device):
                    logits = self._map(predict, x[block], noise, count)
                if not logits.sum().isfinite():
                    raise DivergedError("its outputs are not finite")
                yield block, logits

    def _noise(self, x: Tensor, passes: int, seed: int, stream: str) -> Iterable[_Noise]:
        """The same arguments always give the same numbers, so keeping them changes no result."""
        key, numbers = (len(x), x.dtype, x.device, passes, seed, stream), len(x) * passes * self._width
        if key not in self._kept and numbers <= self._room:
            self._kept[key] = list(self._drawn(x, passes, seed, stream))
            self._room -= numbers
        return self._kept.get(key) or self._drawn(x, passes, seed, stream)

    def _drawn(self, x: Tensor, passes: int, seed: int, stream: str) -> Iterator[_Noise]:
        predictions = max(1, _NOISE_AT_ONCE[x.device.type] // self._width)
        passes_at_once = min(passes, predictions)
        rows_at_once = min(_ROWS_AT_ONCE, predictions // passes_at_once)
        source = generator(seed, stream, x.device)
        for start in range(0, len(x), rows_at_once):
            block = slice(start, start + rows_at_once)
            for done in range(0, passes, passes_at_once):
                grid = (min(passes_at_once, passes - done), len(x[block]))
                noise = {
                    name: torch.randn(grid + shape, generator=source, device=x.device, dtype=x.dtype)
                    for name, shape in self._noise_shapes.items()
                }
                yield block, grid[0], noise

    def _map(
        self, predict: Callable[..., Tensor], x: Tensor, noise: dict[str, Tensor], passes: int
    ) -> Tensor:
        if not self.vectorised:
            cells = [(p, r) for p in range(passes) for r in range(len(x))]
            logits = [predict(x[r], {name: value[p, r] for name, value in noise.items()}) for p, r in cells]
            return torch.stack(logits).unflatten(0, (passes, len(x)))
        over_rows = vmap(predict, randomness="different")
        if not noise:
            return over_rows(x, noise).expand(passes, -1, -1)
        # The passes share x, so what comes before the first draw is computed once for all of them.
        return vmap(partial(over_rows, x), randomness="different")(noise)

    def _predictor(self, weights: Gaussian) -> Callable[[Tensor, dict[str, Tensor]], Tensor]:
        """Return the function from one row and its noise to its logits."""
        if isinstance(weights, Narrowed) and self._dense:
            [layer] = self._dense
            return lambda row, noise: weights.logits(row, noise[layer])
        mean, scale = self._network.named(weights.mean), self._network.named(weights.scale)
        variance = self._network.named(weights.scale.square())
        # The module gets NaN in place of these weights: any use that the trace missed spoils the output.
        decoys = {name: weights.mean.new_tensor(torch.nan).expand_as(mean[name]) for name in self._dense}
        names = {id(decoy): name for name, decoy in decoys.items()}

        def predict(row: Tensor, noise: dict[str, Tensor]) -> Tensor:
            def draw_preactivations(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
                name = names.get(id(args[1])) if function is linear and len(args) == 3 else None
                if name is None:
                    return function(*args, **kwargs)
                x, _, bias = args
                own_bias = self._dense[name]
                centre = linear(x, mean[name], mean[own_bias] if own_bias else bias)
                spread = linear(x * x, variance[name], variance[own_bias] if own_bias else None).sqrt()
                return torch.addcmul(centre, spread, noise[name])

            drawn = {n: torch.addcmul(mean[n], scale[n], z) for n, z in noise.items() if n not in decoys}
            buffers = {name: value.clone() for name, value in weights.buffers.items()}
            with _Intercept(draw_preactivations):
                return self._network(mean | drawn | decoys, buffers, row[None])[0]

        return predict


class _Intercept(TorchFunctionMode):
    """Sends every torch call through a function of ours."""

    def __init__(self, through: Callable[..., Any]) -> None:
        super().__init__()
        self._through = through

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._through(func, *args, **(kwargs or {}))


def _trace(network: Network, example: Tensor) -> tuple[bool, dict[str, str | None]]:
    """Say whether `vmap` takes the module, and which dense weights meet one vector once, with their biases.

    `vmap` refuses control flow that depends on values, so what holds for one row holds for all.
    """
    weights = network.named(network.initial.mean)
    names = {id(value): name for name, value in weights.items()}
    uses: Counter[str] = Counter()
    candidates: dict[str, str | None] = {}

    def count(value: Any) -> None:
        if isinstance(value, list | tuple):
            for item in value:
                count(item)
        elif id(value) in names:
            uses[names[id(value)]] += 1

    def watch(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        count([*args, *kwargs.values()])
        if function is linear and len(args) == 3 and id(args[1]) in names:
            x, weight, bias = args
            if weight.dim() == 2 and x.numel() == weight.shape[1]:
                candidates[names[id(weight)]] = names.get(id(bias))
        return function(*args, **kwargs)

    def predict(row: Tensor) -> Tensor:
        buffers = {name: value.clone() for name, value in network.initial.buffers.items()}
        with _Intercept(watch):
            return network(weights, buffers, row[None])

    try:
        with torch.no_grad(), seeded(0, "trace", example.device):
            vmap(predict, randomness="different")(torch.stack([example, example]))
    except RuntimeError:
        return False, {}
    return True, {
        weight: bias
        if bias and uses[bias] == 1 and weights[bias].shape == weights[weight].shape[:1]
        else None
        for weight, bias in candidates.items()
        if uses[weight] == 1
    }
