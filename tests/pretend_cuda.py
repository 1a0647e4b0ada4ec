"""A GPU for machines that have none: tensors stay on the CPU, and their storages are marked as the GPU's.

Marked tensors answer `.device` as CUDA's do, and obey its rules on mixing devices. That finds a tensor or a
generator on the wrong device. It says nothing of a GPU's rounding, memory or speed.
"""

from contextlib import contextmanager, nullcontext

import pytest
import torch
import torch._dynamo
from torch import Tensor
from torch._C import _functorch
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
_CPU_GENERATOR = torch.Generator
_HOST_ONLY = {"numpy", "__array__", "data_ptr"}
_SHAPED_AS = {"view_as", "reshape_as", "expand_as"}
_CROSSING = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "module_load"}


class DeviceError(BaseException):
    """What CUDA would have refused. No `except Exception` can hide it."""


def _storage(tensor):
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def _on_gpu(tensor):
    return getattr(_storage(tensor), "on_gpu", False)


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor) and not leaf.is_meta]


def _marked(tree):
    for tensor in _tensors(tree):
        _storage(tensor).on_gpu = True
    return tree


class _Generator(_CPU_GENERATOR):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.place = torch.device(device)

    @property
    def device(self):
        return self.place


class _Gpu(TorchFunctionMode):
    operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return self._moved(args[0], *(args[1:] if name == "to" else [name]), **kwargs)
        given = _tensors(args[0] if name in _SHAPED_AS else (args, kwargs))
        on_gpu = any(map(_on_gpu, given))
        if name != "_parse_to" and (asked := kwargs.get("device")) is not None:
            if on_gpu := torch.device(asked).type == "cuda":
                kwargs["device"] = "cpu"
            if name in ("as_tensor", "asarray"):
                return self._moved(function(*args, **kwargs), asked)
        elif on_gpu:
            self._check(name, args, given)
        if (source := kwargs.get("generator")) is not None and (source.device.type == "cuda") != on_gpu:
            raise DeviceError(f"{name} got a generator of the other device")
        result = function(*args, **kwargs)
        self.operations += on_gpu
        return _marked(result) if on_gpu and name not in _CROSSING else result

    def _attribute(self, function, tensor):
        value, name = function(tensor), getattr(function.__self__, "__name__", "")
        if tensor.is_meta or not _on_gpu(tensor):
            return value
        return {"device": GPU, "is_cuda": True, "is_cpu": False}.get(name, _marked(value))

    def _moved(self, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (GPU if _on_gpu(args[0]) else "cpu", args[0].dtype)
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        to_gpu = device.type == "cuda" if device else _on_gpu(tensor)
        options = {
            "copy": copy or to_gpu != _on_gpu(tensor),
            "memory_format": layout or torch.preserve_format,
        }
        moved = tensor.to(dtype or tensor.dtype, **options)
        return _marked(moved) if to_gpu else moved

    def _check(self, name, args, given):
        if name in _HOST_ONLY or "mkldnn" in name:
            raise DeviceError(f"{name} needs a tensor on the CPU")
        learning = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in given)
        if name in ("lstm", "gru") and learning and not args[6] and torch.backends.cudnn.enabled:
            raise DeviceError("cuDNN differentiates a recurrent layer only in training mode")
        if name in ("__getitem__", "__setitem__"):  # A GPU's tensor takes indices from either side.
            if not _on_gpu(args[0]) and any(map(_on_gpu, _tensors(args[1]))):
                raise DeviceError("the GPU's indices meet a tensor on the CPU")
            copied = name == "__getitem__" or not _tensors(args[1])
            given = [] if copied else [args[0], *_tensors(args[2])]
        in_place = name.endswith("_") and not name.endswith("__")
        strays = [t for t in given if not _on_gpu(t) and (t.dim() or (in_place and t is given[0]))]
        if strays and name not in _CROSSING and any(map(_on_gpu, given)):
            raise DeviceError(
                f"{name} mixes a tensor of shape {tuple(strays[0].shape)} on the CPU with the GPU's"
            )


@contextmanager
def pretend_cuda():
    """Give this thread a GPU. Yields an object that counts its `operations`."""
    gpu, backward = _Gpu(), BackwardCFunction.apply

    def watched_backward(context, *gradients):  # Autograd's engine runs with no mode.
        saved = [*context.saved_tensors, *vars(context).values()]
        with gpu:
            return backward(
                context, *(_marked(gradients) if any(map(_on_gpu, _tensors(saved))) else gradients)
            )

    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "Pretend",
        "mem_get_info": (2**33, 2**33),
        "get_per_process_memory_fraction": 1.0,
        "device": nullcontext(),
        "is_current_stream_capturing": False,
        **dict.fromkeys(["empty_cache", "manual_seed", "synchronize", "get_rng_state", "set_rng_state"]),
    }
    with pytest.MonkeyPatch.context() as patch, gpu:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        patch.setattr(torch, "Generator", _Generator)
        patch.setattr(BackwardCFunction, "apply", watched_backward)
        yield gpu


@pytest.fixture
def cuda():
    """The real GPU where there is one, and otherwise a pretend one that the test must really use."""
    if torch.cuda.is_available():
        yield
        return
    with pretend_cuda() as gpu:
        yield
    assert gpu.operations
