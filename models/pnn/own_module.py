"""A user's module, made to take our flat rows and give a logit for each class."""

import copy
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from boundlab.models.pnn.passes import has_hooks, is_dense

Shape = tuple[int, int, int]


class ModelError(ValueError):
    """The user's module cannot be used. The message is a clause that says why."""


def adapted(
    source: nn.Module | Callable[..., nn.Module], x: Tensor, classes: int, shape: Shape | None
) -> tuple["Flat", float]:
    """Build the module, and try it on some rows. Return it with the operations that a row costs."""
    module, problems = Flat(_built(source, x.shape[1], classes, shape), x.shape[1]), []
    for module.row_shape in [*filter(None, [shape]), (x.shape[1],)]:
        try:
            with torch.no_grad(), FlopCounterMode(display=False) as counter:
                logits = module.eval()(x)
            break
        except Exception as error:
            cause = error
            problems.append(f"rows of shape {(len(x), *module.row_shape)} ({clause(error)})")
    else:
        raise ModelError(f"it fails on {', and on '.join(problems)}") from cause
    if logits.shape != (len(x), classes):
        raise ModelError(
            f"it returns shape {tuple(logits.shape)} for {len(x)} rows, not one logit for each of the "
            f"{classes} classes"
        )
    return module, counter.get_total_flops() / len(x)


def as_dense_chain(flat: "Flat", x: Tensor) -> nn.Sequential | None:
    """Return the same layers as a plain chain, which has the fastest steps, if that is all that they are."""
    module, layers = flat.module, list[nn.Module]()
    try:
        graphs = [torch.fx.Tracer().trace(module.train(mode)) for mode in (True, False)]
    except Exception:  # control flow, for one
        return None
    finally:
        module.eval()
    last, *nodes, output = graphs[0].nodes
    for node in nodes:
        if node.args != (last,):
            return None
        if node.op == "call_module":
            layers.append(module.get_submodule(node.target))
        elif node.target in (torch.relu, nn.functional.relu, "relu"):
            layers.append(nn.ReLU())
        else:
            return None
        last = node
    kept = [
        nn.ReLU() if type(layer) is nn.ReLU else layer for layer in layers if type(layer) is not nn.Flatten
    ]
    chain, is_whole = nn.Sequential(*kept), output.args == (last,) and str(graphs[0]) == str(graphs[1])
    if has_hooks(module) or not (kept and is_whole and is_dense(chain)):
        return None
    try:
        return chain if torch.equal(chain(x), flat(x)) else None
    except RuntimeError:  # its dense layers meet an image's lines, not whole rows
        return None


def _built(
    source: nn.Module | Callable[..., nn.Module], inputs: int, classes: int, shape: Shape | None
) -> nn.Module:
    try:
        module = source if isinstance(source, nn.Module) else _call(source, inputs, classes, shape)
        if isinstance(module, nn.Module):
            return (
                copy.deepcopy(module).to("cpu", torch.float32) if _is_built(module) else copy.deepcopy(module)
            )
    except Exception as error:
        raise ModelError(f"building it raised {clause(error)}") from error
    raise ModelError(f"it gave a {type(module).__name__}, not a torch.nn.Module")


def _is_built(module: nn.Module) -> bool:
    return not any(map(nn.parameter.is_lazy, module.parameters()))


def _call(function: Callable[..., nn.Module], inputs: int, classes: int, shape: Shape | None) -> nn.Module:
    """Give each argument what its name asks for. Other required ones get the inputs, then the classes."""
    positional, values, named = [inputs, classes], list[Any](), dict[str, Any]()
    for name, parameter in signature(function).parameters.items():
        value: Any = parameter.default
        if name in getattr(function, "keywords", {}):  # a partial function has been given it
            continue
        if "class" in name:
            value = classes
        elif parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            continue
        elif value is Parameter.empty:
            value = positional.pop(0) if positional else None
            if "shape" in name:
                value = shape or (inputs,)
        if parameter.kind is Parameter.KEYWORD_ONLY:
            named[name] = value
        else:
            values.append(value)
    return function(*values, **named)


def clause(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


class Flat(nn.Module):
    """Hands our flat, standardised rows to the user's module, in its shape and perhaps in raw units."""

    centre: Tensor
    spread: Tensor

    def __init__(self, module: nn.Module, inputs: int) -> None:
        super().__init__()
        self.module = module
        self.row_shape: tuple[int, ...] = (inputs,)
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))

    def forward(self, x: Tensor) -> Tensor:
        output = self.module((x * self.spread + self.centre).unflatten(1, self.row_shape))
        logits = getattr(output, "logits", output)  # as Hugging Face's classifiers answer
        if logits.dim() == 1 or logits.shape[1:] == (1,):  # one logit, for the second of two classes
            return torch.cat([torch.zeros_like(logits.view(-1, 1)), logits.view(-1, 1)], 1)
        return logits
