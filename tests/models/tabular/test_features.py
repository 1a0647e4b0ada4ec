"""Fixed features of rows that are images."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from boundlab.models.tabular.encoders.features import FixedFeatures, Scattering
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.scattering import scattering


def encode(images, name="scattering"):
    table = pd.DataFrame(images.reshape(len(images), -1)).add_prefix("p")
    pixels = FixedFeatures(columns=[*table], shape=[*images.shape[1:]], scattering=Scattering(name=name))
    return Preprocessing.from_json(Preprocessing([pixels]).to_json())(table)


def moduli(image, scale):
    spread, reach = 0.8 * 2**scale, (4, 7)[scale]
    place = np.add.outer(1j * np.arange(-reach, reach + 1), np.arange(-reach, reach + 1))
    for angle in np.arange(8) * np.pi / 8:
        turned = place * np.exp(-1j * angle)
        bell = np.exp(-(turned.real**2 + (turned.imag / 2) ** 2) / 2 / spread**2)
        wave = np.exp(0.75j * np.pi / 2**scale * turned.real)
        wavelet = bell * (wave - np.average(wave, weights=bell)) / bell.sum()
        yield np.abs(ndimage.convolve(image, wavelet, mode="nearest"))[:: 2**scale, :: 2**scale]


def test_it_is_the_transform_written_out_plainly():
    image = np.random.default_rng(0).random((12, 16))
    fine = [*moduli(image, 0)]
    maps = [image, *fine, *moduli(image, 1), *(second for first in fine for second in moduli(first, 1))]

    def average(one, row, column):
        y, x = np.indices(one.shape) * (12 // len(one))
        return np.average(one, weights=np.exp(-((y - row) ** 2 + (x - column) ** 2) / 2 / 1.6**2))

    roots = np.sqrt([[average(m, r + 1.5, c + 1.5) for r in (0, 4, 8) for c in (0, 4, 8, 12)] for m in maps])
    groups = roots.reshape(27, -1) - roots.reshape(27, -1).mean(1, keepdims=True)
    expected = groups / np.linalg.norm(groups, axis=1, keepdims=True)
    np.testing.assert_allclose(scattering(image[None, None].astype("f"))[0], expected.ravel(), atol=1e-4)


@pytest.mark.parametrize("name", ["scattering", "upright-scattering"])
@pytest.mark.parametrize("shape", [(1, 9, 7), (3, 40, 5), (1, 1, 1)])
def test_a_rows_features_depend_on_it_alone_in_any_unit_and_are_finite(name, shape):
    images = np.random.default_rng(0).integers(0, 252, (6, *shape)).astype(float)
    images[:, 0, 0, 0], images[1], images[2], images[3, 0, -1], images[4, 0, 0] = (
        251,
        7,
        np.nan,
        np.nan,
        1e308,
    )
    together = encode(images, name)
    assert np.isfinite(together).all() and not together[1:3].any()
    np.testing.assert_allclose(np.vstack([encode(one[None], name) for one in images]), together, atol=1e-4)
    np.testing.assert_allclose(encode(images[:1] / 64 - 3, name), together[:1], atol=1e-4)


def test_the_upright_one_hardly_sees_a_shift_or_a_slant():
    y, x = np.indices((28, 28)) - 13.5
    strokes = np.array([np.exp(-((x - s * y - d) ** 2) / 6 - y**2 / 50) for s, d in [(0, 0), (0.5, 3)]])
    plain, upright = (encode(strokes[:, None], name) for name in ("scattering", "upright-scattering"))
    assert np.mean(upright[0] * upright[1]) > 0.98 and np.mean(plain[0] * plain[1]) < 0.8
