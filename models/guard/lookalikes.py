"""Photos that are one picture at another size or quality, or mirrored or turned."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.tabular.pictures import THUMBNAIL

_CLOSE = 0.12  # the distance between two thumbnails, as a share of their contrast
_CANDIDATES = 6
_AT_ONCE = 4096


def picture_codes(column: pd.Series) -> NDArray[np.int64]:
    """Give equal numbers to pictures that look alike, and to those that such pairs link."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    codes, pictures = pd.factorize(column, use_na_sentinel=False)
    places = np.flatnonzero([bool(getattr(each, "thumbnail", None)) for each in pictures])
    if len(places) < 2:
        return codes
    pixels = np.frombuffer(b"".join(pictures[place].thumbnail for place in places), np.uint8)
    pixels = pixels.reshape(len(places), THUMBNAIL, THUMBNAIL, 3)
    blocks = np.array_split(np.arange(len(places)), 1 + len(places) // _AT_ONCE)
    tree, pairs = KDTree(np.concatenate([_rings(pixels[block]) for block in blocks])), []
    for block in blocks:
        nearest = tree.query(tree.data[block], min(_CANDIDATES, len(places)))[1]
        for others in nearest.T:
            pairs.append(np.stack([block, others])[:, _are_alike(pixels[block], pixels[others])])
    links = places[np.hstack(pairs)]
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), (len(pictures),) * 2)
    return connected_components(graph, directed=False)[1].astype(np.int64)[codes]


def _rings(pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Return the mean colours at the corners, edges and centre, which no mirror or turn changes."""
    side = THUMBNAIL // 4
    cells = pixels.reshape(-1, 4, side, 4, side, 3).mean((2, 4))
    inner = np.add.outer(*[[0, 1, 1, 0]] * 2)
    return np.hstack([cells[:, inner == ring].mean(1) for ring in range(3)])


def _are_alike(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[np.bool_]:
    own = first.astype(np.float32)
    turns = [np.rot90(each, turn, (1, 2)) for each in (second, second[:, :, ::-1]) for turn in range(4)]
    distances = np.min([np.square(own - each).mean((1, 2, 3)) for each in turns], 0)
    return distances <= _CLOSE**2 * own.var((1, 2)).mean(1)
