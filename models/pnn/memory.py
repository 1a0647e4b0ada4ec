"""Training many runs in stacks that fit a GPU's free memory."""

import logging
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from boundlab.models.pnn.network import Network

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

_WEIGHT_COPIES = 20  # a Gaussian stack's state, scratch, gradient and snapshots
_ACTIVATION_COPIES = 3  # with their gradients, and a convolution's workspace
_SHARE_OF_FREE = 0.8


def stack_size(network: Network, batch: Tensor, free_bytes: int) -> int:
    """Estimate how many runs can take a step on a batch like this one in that much memory."""
    outputs: list[int] = []

    def count(_layer: object, _inputs: object, output: object) -> None:  # a recurrent layer returns several
        outputs.extend(part.numel() for part in tree_leaves(output) if isinstance(part, Tensor))

    hooks = [
        layer.register_forward_hook(count) for layer in network.module.modules() if not list(layer.children())
    ]
    try:
        with torch.no_grad():
            network.module(batch[:1])
    finally:
        for hook in hooks:
            hook.remove()
    numbers = _WEIGHT_COPIES * network.size + _ACTIVATION_COPIES * len(batch) * sum(outputs)
    return max(1, int(_SHARE_OF_FREE * free_bytes / (numbers * batch.element_size())))


def in_stacks(
    network: Network, batch: Tensor, runs: int, train: Callable[[slice], list[_Result]]
) -> list[_Result]:
    """Train the runs a stack at a time. One that is too large after all starts again as two halves."""
    size, results = runs, list[_Result]()
    if batch.is_cuda:
        torch.cuda.empty_cache()  # or what the last batch left would count as taken
        free, total = torch.cuda.mem_get_info(batch.device)
        share = torch.cuda.get_per_process_memory_fraction()  # below 1 where workers share the GPU
        size = stack_size(network, batch, min(free, int(share * total)))
    while (done := len(results)) < runs:
        size = min(size, runs - done)
        try:
            results += train(slice(done, done + size))
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            _log.warning(f"{size} runs did not fit in memory together, so they start again as two stacks.")
            size = (size + 1) // 2
    return results
