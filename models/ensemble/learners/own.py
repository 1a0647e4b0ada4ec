"""The user's own module. It learns from the weights that it came with, and is kept as its traced graph."""

import copy
from collections.abc import Callable
from functools import partial
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from models.ensemble.learners import Learner, Lesson, OwnModel, Schema, Settings, descent
from models.ensemble.learners.convolutional import warped
from models.ensemble.search_space import Range, Space
from models.pnn.randomness import seeded
from models.serialization import Stored
from models.serialization.graph import trace


class ModelError(ValueError):
    """The user's module cannot be used. The message is a clause that says why."""


def prepare(source: nn.Module | Callable[..., nn.Module], schema: Schema, x: Tensor, seed: int) -> OwnModel:
    """Build the module, and check on a few prior rows `x` that it can learn, be traced and be stored."""
    with seeded(seed, "own model", x.device):
        module = _Flat(_built(source, schema), schema)
        problems = []
        for module.row_shape in [*filter(None, [schema.image_shape]), (schema.inputs,)]:
            try:
                with torch.no_grad(), FlopCounterMode(display=False) as counter:
                    logits = module.eval()(x)
                break
            except Exception as error:
                problems.append(f"rows of shape {(len(x), *module.row_shape)} ({_clause(error)})")
        else:
            raise ModelError(f"it fails on {', and on '.join(problems)}")
        if logits.shape != (len(x), schema.classes):
            raise ModelError(
                f"it returns shape {tuple(logits.shape)} for {len(x)} rows, not one logit for each of the "
                f"{schema.classes} classes"
            )
        try:
            return OwnModel(module, counter.get_total_flops() / len(x), trace(module, x))
        except Exception as error:
            raise ModelError(
                f"it cannot be stored as a graph of tensor operations ({_clause(error)})"
            ) from None


def _built(source: nn.Module | Callable[..., nn.Module], schema: Schema) -> nn.Module:
    try:
        module = source if isinstance(source, nn.Module) else _call(source, schema)
        if isinstance(module, nn.Module):
            return (
                copy.deepcopy(module).to("cpu", torch.float32) if _is_built(module) else copy.deepcopy(module)
            )
    except Exception as error:
        raise ModelError(f"building it raised {_clause(error)}") from None
    raise ModelError(f"it gave a {type(module).__name__}, not a torch.nn.Module")


def _is_built(module: nn.Module) -> bool:
    return not any(map(nn.parameter.is_lazy, module.parameters()))


def _call(function: Callable[..., nn.Module], schema: Schema) -> nn.Module:
    """Give each argument what its name asks for. Other required ones get the inputs, then the classes."""
    positional, values, named = [schema.inputs, schema.classes], list[Any](), dict[str, Any]()
    for name, parameter in signature(function).parameters.items():
        value: Any = parameter.default
        if "class" in name:
            value = schema.classes
        elif parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            continue
        elif value is Parameter.empty:
            value = positional.pop(0) if positional else None
            if "shape" in name:
                value = schema.image_shape or (schema.inputs,)
        if parameter.kind is Parameter.KEYWORD_ONLY:
            named[name] = value
        else:
            values.append(value)
    return function(*values, **named)


def _clause(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


class _Flat(nn.Module):
    """Hands our flat, standardised rows to the user's module, in its shape and perhaps in raw units."""

    centre: Tensor
    spread: Tensor

    def __init__(self, module: nn.Module, schema: Schema) -> None:
        super().__init__()
        self.module = module
        self.row_shape: tuple[int, ...] = (schema.inputs,)
        self.register_buffer("centre", torch.zeros(schema.inputs))
        self.register_buffer("spread", torch.ones(schema.inputs))

    def forward(self, x: Tensor) -> Tensor:
        output = self.module((x * self.spread + self.centre).unflatten(1, self.row_shape))
        logits = getattr(output, "logits", output)  # as Hugging Face's classifiers answer
        if logits.dim() == 1 or logits.shape[1:] == (1,):  # one logit, for the second of two classes
            return torch.cat([torch.zeros_like(logits.view(-1, 1)), logits.view(-1, 1)], 1)
        return logits


def _space(schema: Schema) -> Space:
    images: Space = {"warp": Range(0.0, 1.5), "flip": (False, True)} if schema.image_shape else {}
    units = ("standard", "raw", *["raw/255"] * bool(images))
    return {"units": units, "epochs": Range(2, 100), "lr": Range(1e-5, 2e-2), **descent.SPACE, **images}


def _starts(schema: Schema) -> list[dict[str, Any]]:
    usual: dict[str, Any] = {"weight_decay": 0.01, "label_smoothing": 0.05}
    usual |= {"warp": 0.5, "flip": False} if schema.image_shape else {}
    gentle = usual | {"epochs": 5, "lr": 1e-4}  # for pretrained weights, whose units we do not know
    units: Any = _space(schema)["units"]
    return [usual | {"units": "standard", "epochs": 40, "lr": 3e-3}, *(gentle | {"units": u} for u in units)]


def _seconds(settings: Settings, schema: Schema, rows: int) -> float:
    assert schema.own
    weights = sum(value.numel() for value in schema.own.module.parameters())
    step = 3e-4 + 1e-4 * len(list(schema.own.module.modules())) + 2e-9 * weights
    return settings["epochs"] * rows * (step / descent.batch_size(rows, 128) + 6e-11 * schema.own.flops)


def _fit(settings: Settings, lesson: Lesson) -> Stored:
    schema, own = lesson.schema, lesson.schema.own
    assert own
    module: Any = copy.deepcopy(own.module)
    if settings["units"] != "standard":
        unit = 255 if settings["units"] == "raw/255" else 1
        module.centre[: len(schema.centre)] = torch.tensor(schema.centre) / unit
        module.spread[: len(schema.spread)] = torch.tensor(schema.spread) / unit
    options: dict[str, Any] = {}
    if schema.image_shape:
        options["augment"] = partial(
            warped, shape=schema.image_shape, strength=settings["warp"], flip=settings["flip"]
        )
    descent.descend(module.to(lesson.rows.x.device), lesson.rows, settings, lesson, most_rows=128, **options)
    learnt = dict(module.named_parameters()) | dict(module.named_buffers())
    tensors = {
        slot: learnt[name].detach().cpu() if name in learnt else own.graph.tensors[slot]
        for slot, name in own.graph.layout["names"].items()
    }
    return Stored("graph", own.graph.layout, tensors)


LEARNER = Learner(_space, _starts, _seconds, _fit)
