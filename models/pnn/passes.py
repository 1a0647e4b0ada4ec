"""Forward and backward passes for a stack of runs that see the same rows.

Weights have shape (runs, size), and logits (runs, classes, rows): with rows last, the softmax over a few
classes is vectorised.
"""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import vmap

from boundlab.models.pnn.network import Network
from boundlab.models.pnn.pooled import with_pooled_convolutions

_log = logging.getLogger(__name__)

LANES = 64
"""Each run's data starts at a multiple of this, so that its rounding does not depend on its place."""

Backward = Callable[[Tensor], Tensor]
"""From the gradient at the logits to the gradient at the weights, which the caller may overwrite."""

Forward = Callable[[Tensor, dict[str, Tensor], Tensor], tuple[Tensor, Backward]]
"""From stacked weights, stacked buffers and rows to the logits and their backward pass."""


def stacked_forward(network: Network) -> Forward:
    """Return the fastest pass that is right for this network."""
    return DensePass(network) if is_dense(network.module) else AutogradPass(network)


def is_dense(module: nn.Module) -> bool:
    """Say whether the module is nothing but a chain of Linear, ReLU and Dropout layers, each used once."""
    if type(module) is not nn.Sequential or type(module[0]) is not nn.Linear:
        return False
    parameters = list(module.parameters())
    return (
        all(type(layer) in (nn.Linear, nn.ReLU, nn.Dropout) for layer in module)
        and len(parameters) == 2 * sum(type(layer) is nn.Linear for layer in module)
        and all(parameter.requires_grad for parameter in parameters)
        and len(list(module.children())) == len(module)
        and not has_hooks(module)
    )


def has_hooks(module: nn.Module) -> bool:
    """Say whether a hook may change what a layer computes. Torch has no public way to ask."""
    return any(part._forward_hooks or part._forward_pre_hooks for part in module.modules())


class AutogradPass:
    """The pass for any module, where each run gets the dropout masks that it would get alone.

    A GPU takes all runs at once if `vmap` can. A CPU takes them in turn, which is as fast there, and rounds
    alike whatever the size of the stack.
    """

    def __init__(self, network: Network) -> None:
        self._network, self._at_once = network, network.device.type == "cuda"
        # A CPU convolves and pools faster with channels last. A layer of the user's may `view` its input.
        parts = (type(part).__module__ for part in network.module.modules())
        self._channels_last = not self._at_once and all(name.startswith("torch.nn.") for name in parts)
        self._channels_last &= not has_hooks(network.module)
        self._joined = with_pooled_convolutions(network) if self._channels_last else network

    def __call__(self, weights: Tensor, buffers: dict[str, Tensor], x: Tensor) -> tuple[Tensor, Backward]:
        network = self._network
        if self._at_once and len(weights) > 1:
            try:
                with torch.enable_grad():
                    leaf = weights.detach().requires_grad_()
                    logits = vmap(network, (0, 0, None), randomness="same")(network.named(leaf), buffers, x)
                return logits.detach().mT, lambda gradient: torch.autograd.grad(logits, leaf, gradient.mT)[0]
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:  # if the trouble is not vmap's, the loop meets it too
                _log.warning(f"This stack's runs train in turn, which is slower, as vmap failed: {error}")
                self._at_once = False
        leaves, outputs = [row.detach().requires_grad_() for row in weights], []
        for run, row in enumerate(leaves):
            again = network.module.training and run < len(leaves) - 1
            with torch.enable_grad(), torch.random.fork_rng([x.device] if x.is_cuda else [], again):
                outputs.append(self._joined(self._named(row), {k: v[run] for k, v in buffers.items()}, x))

        def backward(gradient: Tensor) -> Tensor:
            own = [part.mT.contiguous() for part in gradient]
            return torch.stack(torch.autograd.grad(outputs, leaves, own))

        return torch.stack(outputs).detach().mT, backward

    def _named(self, row: Tensor) -> dict[str, Tensor]:
        named = self._network.named(row)
        kernels = {name: value for name, value in named.items() if self._channels_last and value.dim() == 4}
        return named | {name: value.to(memory_format=torch.channels_last) for name, value in kernels.items()}


class DensePass:
    """The pass for a dense chain, by hand: gradients go straight into one flat tensor, with no copies."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._gradient = torch.empty(0)

    def __call__(self, weights: Tensor, buffers: dict[str, Tensor], x: Tensor) -> tuple[Tensor, Backward]:
        if self._gradient.shape != weights.shape:
            self._gradient = torch.zeros_like(weights)
        named = self._network.named(weights)
        tape: list[tuple[str, nn.Module, Tensor]] = []
        signal = x.mT.expand(len(weights), -1, -1)
        for name, layer in self._network.module.named_children():
            if isinstance(layer, nn.Linear):
                tape.append((name, layer, signal))
                signal = _product(named[f"{name}.weight"], signal).add_(named[f"{name}.bias"][..., None])
            elif isinstance(layer, nn.ReLU):
                signal = signal.relu_()
                tape.append((name, layer, signal))
            elif layer.training and layer.p:
                mask = layer(x.new_ones(len(x), signal.shape[1])).mT.contiguous()
                tape.append((name, layer, mask))
                signal.mul_(mask)  # the ReLU's record changes too, but only where the gradient is zero

        def backward(gradient: Tensor) -> Tensor:
            into = self._network.named(self._gradient)
            gradient = _aligned(gradient, *gradient.shape[1:]).copy_(gradient)
            for depth, (name, layer, kept) in reversed(list(enumerate(tape))):
                if isinstance(layer, nn.Linear):
                    _product(gradient, kept.mT, into[f"{name}.weight"])
                    torch.sum(gradient, -1, out=into[f"{name}.bias"])
                    if depth:
                        gradient = _product(named[f"{name}.weight"].mT, gradient)
                elif isinstance(layer, nn.ReLU):
                    torch.ops.aten.threshold_backward(gradient, kept, 0, grad_input=gradient)
                else:
                    gradient.mul_(kept)
            return self._gradient

        return signal, backward


def _aligned(stack: Tensor, height: int, width: int) -> Tensor:
    """Return an empty matrix for each run, all aligned alike: BLAS rounds by where its operands start."""
    size = height * width
    stride = size if stack.is_cuda else size + -size % LANES
    return stack.new_empty_strided((len(stack), height, width), (stride, width, 1))


def _product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """Multiply two stacks of matrices."""
    if out is None:
        out = _aligned(left, left.shape[1], right.shape[2])
    if left.is_cuda:
        return torch.bmm(left, right, out=out)
    # On a CPU a batched product is no faster, and its rounding would depend on the size of the stack.
    for a, b, c in zip(left, right, out, strict=True):
        torch.mm(a, b, out=c)
    return out
