"""The suites on pretrained encoders. They download the usual ones."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer

from benchmarks.figures import DisagreementError, Figure
from benchmarks.setup import Setup
from boundlab.models.tabular.pretrained.checkpoint import USUAL, Checkpoint

_BATCH = 32
_ENCODE_A_FOLDER = """
import sys, time
from boundlab.models.tabular.pretrained.checkpoint import Checkpoint
from boundlab.models.tabular.pretrained.spreading import encode_here
from study.data.sources import Sources
encoder = Checkpoint.find(sys.argv[1]).model_copy(update={"size": 112})
encode_here(encoder, Sources().load(sys.argv[2]).inputs["image"].tolist())
# getrusage would count the memory of the process that this one was forked from.
print(time.process_time(), open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def encoding(setup: Setup) -> Iterator[Figure]:
    """Encode photos, and texts of 5 to 250 words, beside a plain loop over batches of 32."""
    random = np.random.default_rng(0)
    words = ["the", "card", "was", "late", "and", "my", "bank", "never", "answered", "again"]
    lengths = np.geomspace(5, 250, 4 if setup.quick else 192).astype(int)
    texts = [" ".join(random.choice(words, length)) for length in random.permutation(lengths)]
    photos = list(_photos(2 if setup.quick else _BATCH))
    for modality, items, plain, least in (
        ("image", photos, _plain_images, 1),
        ("text", texts, _plain_texts, 1.5),
    ):
        ours = Checkpoint.find(USUAL[modality])
        loop, times = plain(ours), list[tuple[float, float]]()
        for _ in range(1 if setup.quick else 3):
            started = time.process_time()
            found = ours.network.features(items, ours.size)
            middle = time.process_time()
            with torch.inference_mode():
                expected = torch.cat([loop(items[at : at + _BATCH]) for at in range(0, len(items), _BATCH)])
            times.append((middle - started, time.process_time() - middle))
        if not np.allclose(found[:, :384], normalize(expected) * 384**0.5, atol=1e-3):
            raise DisagreementError("the features differ")
        yield Figure(
            f"{len(items)} {modality}s",
            "a transformers loop",
            [t[0] for t in times],
            [t[1] for t in times],
            least=least,
        )


def photos(setup: Setup) -> Iterator[Figure]:
    """Read a folder and fill the cache, at 112 pixels, in a process of its own for each size."""
    few, used = 2 if setup.quick else 150, []
    for count in (few, 10 * few):
        folder = setup.work / f"photos-{count}"
        for place, photo in enumerate(_photos(count)):
            (folder / str(place % 2)).mkdir(parents=True, exist_ok=True)
            photo.save(folder / str(place % 2) / f"{place}.png", compress_level=1)
        used.append(_usage(folder))
    (few_seconds, few_memory), (seconds, memory) = used
    yield Figure(f"{10 * few:,} photos", f"{few}", [seconds], [few_seconds], [memory, few_memory], most=11)


def _usage(folder: Path) -> tuple[float, float]:
    env = os.environ | {"BOUNDLAB_CACHE_DIR": f"{folder}-cache"}
    printed = subprocess.check_output(
        [sys.executable, "-c", _ENCODE_A_FOLDER, USUAL["image"], folder], env=env
    )
    seconds, kib = map(float, printed.split())
    return seconds, kib / 2**20


def _photos(count: int) -> Iterator[Image.Image]:
    random, scenes = np.random.default_rng(0), load_sample_images().images
    for place in range(count):
        top, left = random.integers(0, (127, 240))
        yield Image.fromarray(scenes[place % 2][top : top + 300, left : left + 400])


def _plain_images(encoder: Checkpoint) -> Callable[[list[Any]], torch.Tensor]:
    model = AutoModel.from_pretrained(encoder.name, revision=encoder.revision)
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def features(photos: list[Any]) -> torch.Tensor:
        pixels = torch.tensor(np.stack([photo.resize((224, 224)) for photo in photos]))
        return model(((pixels / 255 - mean) / deviation).permute(0, 3, 1, 2)).last_hidden_state[:, 0]

    return features


def _plain_texts(encoder: Checkpoint) -> Callable[[list[Any]], torch.Tensor]:
    model, tokenizer = (
        k.from_pretrained(encoder.name, revision=encoder.revision) for k in (AutoModel, AutoTokenizer)
    )

    def features(texts: list[Any]) -> torch.Tensor:
        batch = tokenizer(texts, padding=True, truncation=True, max_length=256, return_tensors="pt")
        return (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)

    return features
