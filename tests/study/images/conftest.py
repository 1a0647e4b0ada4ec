"""Tiny encoders with random weights, and a folder of photos that even those can tell apart."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

WORDS = ["good", "fine", "bad", "awful", "the", "film", "was", "very", "and", "a", *map(str, range(10))]


def save_image_encoder(folder, seed=0):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(seed)
    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    Dinov2Model(Dinov2Config(**size, image_size=32, patch_size=8)).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"crop_size": 32, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}'
    )
    return folder


def save_text_encoder(folder):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(**size, vocab_size=len(vocabulary), max_position_embeddings=34)).save_pretrained(
        folder
    )
    BertTokenizer(vocab={word: place for place, word in enumerate(vocabulary)}).save_pretrained(folder)
    return folder


def save_photos(folder, count, seed):
    """Red and blue noise, of any size."""
    source = np.random.default_rng(seed)
    for place in range(count):
        label = source.choice(["red", "blue"])
        pixels = source.integers(0, 120, (*source.integers(8, 20, 2), 3), np.uint8)
        pixels[..., 0 if label == "red" else 2] += 120
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / label / f"{seed}-{place}.png")
    return folder


def reviews_table(count=150):
    source = np.random.default_rng(0)
    moods = source.choice(["good", "bad"], count)
    texts = [" ".join([mood, *source.choice(WORDS[4:], source.integers(4, 40))]) for mood in moods]
    return pd.DataFrame({"review": texts, "mood": moods})


@pytest.fixture(scope="session")
def image_encoder(tmp_path_factory):
    return save_image_encoder(tmp_path_factory.mktemp("tiny-vit"))


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    return save_text_encoder(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return save_photos(tmp_path_factory.mktemp("photos"), 120, 0)


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOUNDLAB_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def encoded(monkeypatch):
    """The sizes at which each item went through a network."""
    from boundlab.models.tabular.pretrained.network import Network

    sizes, features = [], Network.features

    def counted(self, items, size, device="cpu"):
        sizes.extend([size] * len(items) * hasattr(self, "width"))
        return features(self, items, size, device)

    monkeypatch.setattr(Network, "features", counted)
    return sizes
