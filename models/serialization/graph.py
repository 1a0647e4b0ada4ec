"""Any module as a list of tensor operations on one row, so that a bundle holds it without its code.

Only PyTorch's core and pointwise operators and a few more are run. None touches a file or calls Python.
"""

import logging
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, functionalize, vmap

from boundlab.models.serialization import Stored

_log = logging.getLogger(__name__)

_ALSO = {  # as harmless, and what common layers come down to
    *("_unsafe_view.default", "lift_fresh_copy.default", "mkldnn_rnn_layer.default", "silu.default"),
    *("adaptive_max_pool2d.default", "linalg_vector_norm.default", "var_mean.correction", "std.correction"),
    *("upsample_bicubic2d.default", "upsample_bilinear2d.default", "upsample_nearest2d.default"),
    *("max.default", "min.default", "mean.default", "sum.default", "logsumexp.default"),
}
_CONSTANTS = (torch.dtype, torch.layout, torch.memory_format)


class Graph(nn.Module):
    """Runs the steps on each row by itself, so that no row can affect another's answer.

    A step is [operator, arguments, keyword arguments]. Among those, {"value": name} is the row `x`, a stored
    tensor or the result of the step with that number. `names` says what each tensor was in the module.
    """

    def __init__(
        self, *, steps: Sequence[Any], result: Any, shapes: Mapping[str, Any], names: Mapping[str, str]
    ) -> None:
        super().__init__()
        self._steps, self._result, self._at_once = list(steps), result, True
        for name, _, _ in steps:
            _operator(name)
        for slot, shape in shapes.items():
            self.register_buffer(slot, torch.empty(shape))

    def forward(self, x: Tensor) -> Tensor:
        if self._at_once:
            try:
                blocks = x.split(32 if x.shape[1] > 4096 else 256)
                return torch.cat([vmap(self._row)(block) for block in blocks])
            except RuntimeError as error:  # an operator that `vmap` does not know
                _log.warning(f"The network takes one row at a time, which is slower, as vmap failed: {error}")
                self._at_once = False
        return torch.stack([self._row(row) for row in x])

    def _row(self, row: Tensor) -> Tensor:
        values: dict[Any, Any] = {"x": row[None], **self._buffers, **self._parameters}

        def read(item: Any) -> Any:
            if isinstance(item, list):
                return [read(part) for part in item]
            if not isinstance(item, dict):
                return item
            ((kind, name),) = item.items()
            if kind == "value":
                return values[name]
            return row.device if kind == "device" else float(name) if kind == "float" else _constant(name)

        for number, (name, arguments, keywords) in enumerate(self._steps):
            values[number] = _operator(name)(*read(arguments), **{k: read(v) for k, v in keywords.items()})
        return read(self._result)[0]


class RandomGraph(Graph):
    """`learnt` names the tensors that are random, in the order of the flat weights. The others are stored."""

    def __init__(self, *, learnt: Sequence[str], **layout: Any) -> None:
        super().__init__(**layout)
        slots = {name: slot for slot, name in layout["names"].items()}
        for slot in map(slots.__getitem__, learnt):
            del self._buffers[slot]
            self.register_parameter(slot, nn.Parameter(torch.empty(layout["shapes"][slot])))
        self._steps = _with_dense_layers(self._steps, self._result, self._parameters)
        self._at_once = False  # the sampler maps over the rows itself


def _with_dense_layers(steps: list[Any], result: Any, weights: Mapping[str, Any]) -> list[Any]:
    """Undo the tracer's splitting of dense layers, so that the sampler can draw their pre-activations."""
    turned = {
        number: arguments[0]
        for number, (name, arguments, _) in enumerate(steps)
        if name == "permute.default" and arguments[1] == [1, 0] and arguments[0]["value"] in weights
    }
    for number, (name, arguments, keywords) in enumerate(steps):
        if name in ("addmm.default", "mm.default") and not keywords and arguments[-1]["value"] in turned:
            *bias, rows, weight = arguments
            steps[number] = ["linear", [rows, turned[weight["value"]], bias[0] if bias else None], {}]
    still_read = repr([steps, result])
    unread = {number for number in turned if repr({"value": number}) not in still_read}
    return [["getitem", [[None], 0], {}] if number in unread else step for number, step in enumerate(steps)]


def trace(module: nn.Module, x: Tensor) -> Stored:
    """Record what the module does to one row, and check the record on all rows of `x`."""
    from torch._decomp import core_aten_decompositions, get_decompositions
    from torch.fx.experimental.proxy_tensor import make_fx

    parameters = {name: value for name, value in module.named_parameters() if value.is_floating_point()}
    state = {name: value.detach() for name, value in [*module.named_parameters(), *module.named_buffers()]}

    def call(row: Tensor, *tensors: Tensor) -> Tensor:
        return functional_call(module, dict(zip(state, tensors, strict=True)), (row,))

    module.eval()
    table: Any = dict(core_aten_decompositions().items())
    table |= get_decompositions([torch.ops.aten.native_batch_norm])  # it does not declare what it changes
    # With gradients on, attention layers keep to plain operators and leave out their fused path.
    given = [value.clone().requires_grad_(name in parameters) for name, value in state.items()]
    with torch.backends.mkldnn.flags(False, allow_tf32=None):  # or an LSTM's step would run only on a CPU
        traced = make_fx(call, table)(x[:1].clone(), *given)
    with torch.no_grad():  # a second pass rewrites what the first left as changes in place
        traced = make_fx(functionalize(traced), table)(x[:1].clone(), *(value.detach() for value in given))
    traced.graph.eliminate_dead_code()
    stored = _record(traced, state)
    with torch.no_grad():
        alone = torch.cat([module(row[None]) for row in x])
        if not torch.allclose(stored.build()(x), alone, rtol=1e-3, atol=1e-3 * float(alone.abs().max())):
            raise ValueError("what it does depends on the values in a row")
    return stored


def _record(traced: torch.fx.GraphModule, state: Mapping[str, Tensor]) -> Stored:
    places: dict[Any, Any] = {}
    steps: list[Any] = []
    tensors: dict[str, Tensor] = {}
    names: dict[str, str] = {}
    inputs = iter(state)

    def write(item: Any) -> Any:
        if isinstance(item, torch.fx.Node):
            return {"value": places[item]}
        if isinstance(item, list | tuple):
            return [write(part) for part in item]
        if isinstance(item, torch.device):
            return {"device": ""}
        if isinstance(item, _CONSTANTS):
            return {"constant": str(item).removeprefix("torch.")}
        return {"float": repr(item)} if isinstance(item, float) else item  # JSON has no infinity

    for node in traced.graph.nodes:
        if not places:
            places[node] = "x"
        elif node.op in ("placeholder", "get_attr"):
            slot = places[node] = f"tensor{len(tensors)}"
            names[slot] = next(inputs) if node.op == "placeholder" else ""
            tensors[slot] = state[names[slot]] if names[slot] else getattr(traced, node.target).detach()
        elif node.op == "call_function":
            name = "getitem" if node.target is operator.getitem else str(node.target).removeprefix("aten.")
            steps.append([name, write(node.args), {key: write(item) for key, item in node.kwargs.items()}])
            places[node] = len(steps) - 1
        else:
            result = write(node.args[0])
    shapes = {slot: list(value.shape) for slot, value in tensors.items()}
    return Stored("graph", {"steps": steps, "result": result, "shapes": shapes, "names": names}, tensors)


def _operator(name: str) -> Callable[..., Any]:
    if name == "getitem":
        return operator.getitem
    if name == "linear":
        return nn.functional.linear
    packet, _, overload = name.partition(".")
    found = getattr(getattr(torch.ops.aten, packet, None), overload, None)
    tags = set(getattr(found, "tags", ()))
    if torch.Tag.nondeterministic_seeded in tags:
        raise ValueError(f"it draws random numbers when it predicts, with {name}")
    if found is None or not (name in _ALSO or tags & {torch.Tag.core, torch.Tag.pointwise}):
        raise ValueError(f"{name} is not one of PyTorch's core operators")
    if found._schema.is_mutable:
        raise ValueError(f"it changes its own state when it predicts, with {name}")
    return found


def _constant(name: str) -> Any:
    found = vars(torch).get(name)
    if not isinstance(found, _CONSTANTS):
        raise ValueError(f"{name} is not one of PyTorch's constants")
    return found
