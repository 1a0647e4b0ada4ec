"""The scattering transform (Bruna and Mallat, 2013): features of an image that are learnt from no data.

Wavelets of two scales and eight angles filter the image. The moduli of the finer ones are filtered again by
the coarser ones. Each of the 1 + 16 + 64 maps is then averaged over a grid of places.
"""

import math
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import affine_grid, conv2d, grid_sample, normalize, pad

_ANGLES = 8
_GROUP = 3  # maps that are normalised together
_STEP, _MOST_PLACES = 4, 8  # pixels between places, and places along a side
_PIXELS_AT_ONCE = 2**15  # whose maps stay in the cache
_FLAT = 1e-2  # a group that varies less than this is blank, and its rounding errors are not blown up


def scattering(images: NDArray[np.float32], *, upright: bool = False) -> NDArray[np.float32]:
    """Return a vector for each of (images, channels, height, width), whose pixels lie in [0, 1].

    It has the maps' square roots, centred and scaled to length 1 in groups of three maps.

    >>> scattering(np.zeros((2, 1, 28, 28), np.float32)).shape
    (2, 3969)
    """
    parts = []
    for block in torch.from_numpy(images).split(max(1, _PIXELS_AT_ONCE // math.prod(images.shape[1:]))):
        maps = _maps((_upright(block) if upright else block).flatten(0, 1)[:, None]).sqrt_()
        groups = maps.view(len(block), -1, _GROUP * maps[0, 0].numel())
        parts.append(normalize(groups - groups.mean(2, keepdim=True), dim=2, eps=_FLAT).flatten(1))
    return torch.cat(parts).numpy()


def _maps(images: Tensor) -> Tensor:
    """Return the 81 averaged maps of images that have one channel."""
    fine, coarse = _moduli(images, 0), _moduli(images, 1)
    second = _moduli(fine.flatten(0, 1)[:, None], 1).unflatten(0, (len(images), _ANGLES)).flatten(1, 2)
    height, width = images.shape[2:]
    return torch.cat(
        [
            _averages(height, stride) @ (maps @ _averages(width, stride).T)
            for maps, stride in ((images, 1), (fine, 1), (coarse, 2), (second, 2))
        ],
        1,
    )


def _moduli(images: Tensor, scale: int) -> Tensor:
    """Filter by each wavelet of a scale, at every 2^scale-th pixel."""
    wavelets = _wavelets(scale)
    padded = pad(images, [wavelets.shape[-1] // 2] * 4, "replicate")
    squares = conv2d(padded, wavelets, stride=2**scale).square_()
    return (squares[:, :_ANGLES] + squares[:, _ANGLES:]).sqrt_()


@cache
def _wavelets(scale: int) -> Tensor:
    """Return Morlet's wavelets, real parts first: a wave under a Gaussian that is twice as long as wide."""
    spread, frequency, reach = 0.8 * 2**scale, 0.75 * math.pi / 2**scale, 4 + 3 * scale
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    angles = np.arange(_ANGLES)[:, None, None] * math.pi / _ANGLES
    along, across = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    envelope = np.exp(-(along**2 + across**2 / 4) / (2 * spread**2))
    envelope /= envelope.sum((1, 2), keepdims=True)
    wavelets = envelope * np.exp(1j * frequency * along)
    wavelets -= envelope * wavelets.sum((1, 2), keepdims=True)  # so that an even image gives 0
    return torch.tensor(np.concatenate([wavelets.real, wavelets.imag])[:, None], dtype=torch.float32)


@cache
def _averages(side: int, stride: int) -> Tensor:
    """Return the Gaussian weights with which each place averages every `stride`-th pixel along a side."""
    places = min(_MOST_PLACES, math.ceil(side / _STEP))
    centres = (torch.arange(places)[:, None] + 0.5) * side / places - 0.5
    weights = (-((torch.arange(0, side, stride) - centres) / (0.4 * side / places)).square() / 2).softmax(1)
    return weights * (weights > 1e-6)  # products with the tiniest would be slow


def _upright(images: Tensor) -> Tensor:
    """Move each image's centre of brightness to the middle, and shear it until its axis is vertical."""
    y, x = (((2 * torch.arange(side) + 1) / side - 1) for side in images.shape[2:])
    mass = normalize(images.sum(1).flatten(1), 1).unflatten(1, images.shape[2:])
    row, column = mass.sum(2) @ y, mass.sum(1) @ x
    down, right = y - row[:, None], x - column[:, None]
    tall = (mass.sum(2) * down.square()).sum(1).clamp(min=1e-3)
    slant = torch.einsum("nyx,ny,nx->n", mass, down, right) / tall
    one, zero = torch.ones_like(slant), torch.zeros_like(slant)
    moves = torch.stack([one, slant, column, zero, one, row], 1).view(-1, 2, 3)
    return grid_sample(images, affine_grid(moves, list(images.shape), False), align_corners=False)
