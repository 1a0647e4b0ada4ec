"""The stochastic classifier that a certificate is about: from a table's rows to their labels."""

import hashlib
import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from boundlab.models.pnn.narrowed import Narrowed, distribution
from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.precision import full_precision
from boundlab.models.serialization import Stored
from boundlab.models.tabular.preprocessing import Preprocessing

_LEAST_LOG = -16.0
_CELLS_AT_ONCE = 2**20


def log_probabilities(member: nn.Module, x: Tensor) -> Tensor:
    """Return a member's answer, bounded so that no one member, and no wild row, can overrule the vote."""
    with torch.no_grad(), full_precision(x.device):
        return member(x).float().log_softmax(1).nan_to_num(_LEAST_LOG).clamp(min=_LEAST_LOG)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Rows are preprocessed, put to the `members` if there are any, and given to the random `network`.

    Only the network's weights differ between prior and posterior. All else is fixed by the prior's rows.
    """

    preprocessing: Preprocessing
    members: list[Stored]
    network: Stored
    prior: Gaussian
    posterior: Gaussian

    def features(self, table: pd.DataFrame) -> Tensor:
        """Return what the network gets for each row."""
        size = min(4096, max(1, _CELLS_AT_ONCE // max(1, self.preprocessing.width)))
        blocks = []
        for start in range(0, len(table), size):
            x = torch.from_numpy(self.preprocessing(table.iloc[start : start + size]))
            blocks.append(
                torch.stack([log_probabilities(m, x) for m in self._built], 1) if self.members else x
            )
        return torch.cat(blocks)

    def sampler(self, features: Tensor) -> Sampler:
        """Return what draws the network's weights, for rows like these."""
        return Sampler(self.blank, features[0])

    def logits(self, table: pd.DataFrame, seed: int | None, place: int = 0) -> Tensor:
        """Draw weights for each row: fresh ones, or those that the seed, the rows and their `place` fix.

        By the seed alone, rows that came one at a time would all meet one network. Even so a row that comes
        alone always meets the same draw, so the certificate covers seeded answers only on average over seeds.
        """
        x = self.features(table)
        stream = f"predict {place} {hashlib.sha256(x.numpy().tobytes()).hexdigest()}"
        return self.sampler(x).logits(
            self.posterior, x, secrets.randbits(63) if seed is None else seed, stream
        )

    def chances(self, table: pd.DataFrame) -> np.ndarray:
        """Return each label's probability under the mean of a vote's weights. Nothing is drawn."""
        return self.vote(self.features(table))

    def vote(self, answers: Tensor) -> np.ndarray:
        """Return those probabilities, given the members' answers."""
        weights, bias = self.posterior.mean.double().tensor_split([len(self.members)])
        return (weights @ answers.double() + bias).softmax(1).numpy()

    def to_files(self) -> dict[str, dict[str, Any]]:
        """Return its part of a bundle."""
        members = {
            f"{place}.{name}": tensor.numpy()
            for place, member in enumerate(self.members)
            for name, tensor in member.tensors.items()
        }
        fixed = {name: tensor.numpy() for name, tensor in self.network.tensors.items()}
        return {
            "preprocessing.json": self.preprocessing.to_json(),
            "model.json": {
                "members": [{"kind": member.kind, "layout": member.layout} for member in self.members],
                "network": {"kind": self.network.kind, "layout": self.network.layout},
            },
            **({"members.safetensors": members} if members else {}),
            **({"network.safetensors": fixed} if self.network.kind == "random-graph" else {}),
            "prior.safetensors": {name: t.numpy() for name, t in self.prior.tensors().items()},
            "posterior.safetensors": {name: t.numpy() for name, t in self.posterior.tensors().items()},
        }

    @classmethod
    def from_files(cls, files: Any) -> Self:
        """Undo `to_files`, and check that the parts fit together."""
        model = files["model.json"]
        arrays = files["members.safetensors"] if model["members"] else {}
        members = [
            Stored(**member, tensors=_tensors(arrays, f"{place}."))
            for place, member in enumerate(model["members"])
        ]
        prior, posterior = (
            distribution(_tensors(files[f"{name}.safetensors"])) for name in ("prior", "posterior")
        )
        preprocessing = Preprocessing.from_json(files["preprocessing.json"])
        fixed = _tensors(files["network.safetensors"]) if model["network"]["kind"] == "random-graph" else {}
        predictor = cls(preprocessing, members, Stored(**model["network"], tensors=fixed), prior, posterior)
        size = sum(value.numel() for value in predictor.network.blank().parameters())
        if any(part.shape != (size,) for g in (prior, posterior) for part in (g.mean, g.scale)):
            raise ValueError(f"the network has {size:,} weights, but its prior or posterior has not")
        if isinstance(posterior, Narrowed):
            head = {"inputs": posterior.narrowing.shape[1] - 1}
            if predictor.network.kind != "linear" or not head.items() <= predictor.network.layout.items():
                raise ValueError("the posterior is narrowed as a linear head's, but the network is another")
        for member in predictor._built:
            log_probabilities(member, torch.zeros(1, preprocessing.width))
        return predictor

    @cached_property
    def _built(self) -> list[nn.Module]:
        return [member.build() for member in self.members]

    @cached_property
    def blank(self) -> Network:
        """The random network, with no weights of its own."""
        return Network(self.network.zeroed())


def _tensors(arrays: dict[str, np.ndarray], prefix: str = "") -> dict[str, Any]:
    return {
        name.removeprefix(prefix): torch.tensor(a) for name, a in arrays.items() if name.startswith(prefix)
    }
