"""What a GP does not know of a category that it never saw.

Such a row has 0 in each of its column's inputs. To the kernel that lies between the known categories, so its
own variance is small there. A new category may differ as much as the known ones do, and that is added.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from boundlab.models.gp.rows import Floats

_LEAST_ROWS = 5  # with no category, from which the model has learnt what that means


def departures(
    mean: Callable[[Floats], Floats], x: Floats, train: Floats, columns: Sequence[Sequence[int]]
) -> Iterator[tuple[NDArray[np.intp], Floats]]:
    """Yield, for each column, the rows that have none of its categories, and D, so that DD' is to be added.

    `columns` has the start and the end of each one's inputs. A row of D is how the `mean` would move with
    each known category. It is scaled so that 1.96 deviations give Student's 95% interval for one more draw.
    """
    for start, end in columns:
        rows, count = np.flatnonzero(~x[:, start:end].any(1)), end - start
        if count < 2 or not len(rows) or (~train[:, start:end].any(1)).sum() >= _LEAST_ROWS:
            continue
        places, unseen = np.arange(x.shape[1]), x[rows]
        known = np.column_stack([mean(unseen + (places == place)) for place in range(start, end)])
        scale = math.sqrt((count + 1) / (count * (count - 1))) * stdtrit(count - 1, 0.975) / ndtri(0.975)
        yield rows, scale * (known - mean(unseen)[:, None])
