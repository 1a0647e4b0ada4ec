"""A transformers model as a function from images or texts to features. No row affects another's."""

import inspect
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.functional import linear, normalize

from boundlab.models.errors import InputError
from boundlab.models.precision import full_precision
from boundlab.models.tabular.pictures import Picture, in_colour
from boundlab.models.threads import keep_freed_memory

_MOST_TOKENS = 256
_LETTERS_A_TOKEN = 32  # at most, so that a book is not split into tokens for the sake of its first page
_TOKENS_AT_ONCE = {"cpu": 1024, "cuda": 32_768}  # a CPU is quickest on what fits its cache
_PIXELS_A_TOKEN = 196
_FETCHES_CODE = (
    "attn_implementation",
    "experts_implementation",
    "quantization_config",
    "transformers_weights",
)


class Network:
    """Features are the mean of the last layer, beside a vision transformer's class token.

    Each part is scaled so that its numbers have a mean square of 1. `size` is the one that it was trained at.
    """

    def __init__(self, folder: Path, name: str) -> None:
        try:
            with _quiet():
                self._model = _model_in(folder)
                is_visual = self._model.main_input_name == "pixel_values"
                self.modality: Literal["image", "text"] = "image" if is_visual else "text"
                self.size = self._read_processor(folder) if is_visual else self._read_tokenizer(folder)
                blank = Image.new("RGB", (1, 1)) if is_visual else "a"
                self.width = self.features([blank], self.size).shape[1]
        except MemoryError:
            raise
        except Exception as error:  # transformers has no error of its own
            reason = " ".join(str(error).replace(str(folder), name).split())[:300].rstrip(".")
            raise InputError(f"{name} cannot serve as an encoder of images or text: {reason}.") from None

    def features(self, items: Sequence[Any], size: int, device: str = "cpu") -> NDArray[np.float32]:
        """Return a row for each text, Picture or PIL image."""
        at_once, where = _TOKENS_AT_ONCE[torch.device(device).type], torch.device(device)
        self._model.to(where)
        keep_freed_memory()
        with torch.inference_mode(), full_precision(where):
            run = self._of_images if self.modality == "image" else self._of_texts
            return run(items, size, at_once, where).nan_to_num(0, 0, 0).cpu().numpy()

    def _of_images(self, items: Sequence[Any], size: int, at_once: int, device: torch.device) -> Tensor:
        stretches = "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters
        options = {"interpolate_pos_encoding": True} if stretches and size != self._native else {}
        found, count = [], max(1, at_once * _PIXELS_A_TOKEN // size**2)
        for start in range(0, len(items), count):
            images = (
                i.image() if isinstance(i, Picture) else in_colour(i) for i in items[start : start + count]
            )
            # The whole image is kept, though it is stretched: a crop may cut off what matters.
            pixels = np.array([np.asarray(i.resize((size, size), Image.Resampling.BICUBIC)) for i in images])
            x = ((torch.from_numpy(pixels) / 255 - self._mean) / self._deviation).permute(0, 3, 1, 2)
            last = self._model(pixel_values=x.to(device), **options).last_hidden_state
            parts = [last.mean((2, 3))] if last.dim() == 4 else [last[:, 0], last[:, 1:].mean(1)]
            found.append(torch.cat([*map(_scaled, parts)], 1))
        return torch.cat(found)

    def _of_texts(self, items: Sequence[str], size: int, at_once: int, device: torch.device) -> Tensor:
        """Texts of about one length go together, so that next to nothing is spent on padding."""
        heads = [text[: _LETTERS_A_TOKEN * size].encode(errors="replace").decode() for text in items]
        tokens = [
            each or [0] for each in self._tokenizer(heads, truncation=True, max_length=size)["input_ids"]
        ]
        order, found, done = sorted(range(len(items)), key=lambda place: -len(tokens[place])), [], 0
        while done < len(order):
            longest = len(tokens[order[done]])
            batch = [tokens[place] for place in order[done : done + max(1, at_once // longest)]]
            padding = [self._tokenizer.pad_token_id or 0]
            ids = torch.tensor([each + padding * (longest - len(each)) for each in batch], device=device)
            mask = (torch.arange(longest) < torch.tensor([*map(len, batch)])[:, None]).to(device)
            last = self._model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            found.append(_scaled((last * mask[..., None]).sum(1)))
            done += len(batch)
        return torch.cat(found)[np.argsort(order)]

    def _read_processor(self, folder: Path) -> int:
        """transformers' own processors need torchvision."""
        given = json.loads((folder / "preprocessor_config.json").read_bytes())
        scales = given.get("do_normalize", True)
        self._mean = torch.tensor(given.get("image_mean", 0.5) if scales else 0.0)
        self._deviation = torch.tensor(given.get("image_std", 0.5) if scales else 1.0)
        side = (given.get("do_center_crop", True) and given.get("crop_size")) or given.get("size", 224)
        self._native = side if isinstance(side, int) else min(filter(None, side.values()))
        return self._native

    def _read_tokenizer(self, folder: Path) -> int:
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if len(self._tokenizer) <= len(self._tokenizer.all_special_tokens):
            raise ValueError("its tokenizer's files are missing")
        positions = getattr(self._model.config, "max_position_embeddings", _MOST_TOKENS + 2) - 2
        return min(_MOST_TOKENS, self._tokenizer.model_max_length, positions)


def _model_in(folder: Path) -> Any:
    text = json.dumps(json.loads((folder / "config.json").read_bytes()))
    if asked := [key for key in _FETCHES_CODE if f'{key}"' in text]:
        raise ValueError(f"its config.json sets {asked[0]}, which could fetch or run code")
    model, report = transformers.AutoModel.from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if absent := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"it lacks the weights {absent[0]!r}, which would be drawn at random")
    if model.config.model_type == "vit_mae":
        raise ValueError("it hides random patches, and so would never give the same features twice")
    model = model.get_encoder() if model.config.is_encoder_decoder else getattr(model, "vision_model", model)
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and torch.backends.mkldnn.is_available():
            layer.forward = _Product(layer)  # type: ignore[assignment]
    return model.eval()


class _Product:
    """A linear layer through oneDNN, in the same float32. On AMD's processors torch's own is far slower."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        self._layer = layer
        self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _TOKENS_AT_ONCE["cpu"])

    def __call__(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu":
            return linear(x, self._layer.weight, self._layer.bias)
        return torch.ops.mkldnn._linear_pointwise(x, self._packed, self._layer.bias, "none", [], "")


def _scaled(rows: Tensor) -> Tensor:
    return normalize(rows) * rows.shape[1] ** 0.5


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers would list the weights of a head that is not used, under a progress bar."""
    logs = transformers.utils.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()
