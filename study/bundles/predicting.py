"""A bundle's predictions for a file of any size."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from boundlab.models.gp.methods import far_outside
from boundlab.models.gp.served import Regressor
from boundlab.models.serving import SEEDED, Classifier, model_in
from study.bundles.base import decoding
from study.data.blocks import FILE, KEPT, read_blocks
from study.data.files import File
from study.data.options import FileOptions
from study.data.photos import holds_images


def predict(
    bundle: Bundle,
    path: Path,
    seed: int | None = None,
    *,
    options: FileOptions | None = None,
    keep: Sequence[str] = (),
    probabilities: bool = False,
    bounds: bool = False,
    warn: Callable[[str], object] = lambda warning: None,
) -> Iterator[pd.DataFrame]:
    """Yield, for each block of the file's rows, the columns to `keep` and the answers of `load`'s model."""
    with decoding():
        model, data = model_in(bundle, seed), bundle["data.json"]
        position, shape = data["target_position"], data["image_shape"] and tuple(data["image_shape"])
    if probabilities and not isinstance(model, Classifier):
        raise InputError("--probabilities is for classifiers, and this bundle predicts a quantity. Drop it.")
    if bounds and not isinstance(model, Regressor):
        raise InputError("--bounds is for Gaussian processes, and this bundle holds none. Drop it.")
    if model.preprocessing.of_kind("image") and holds_images(path) and File(path).format == "images":
        keep = [FILE, *keep]
    keep, rows, far, wide = list(dict.fromkeys(keep)), 0, 0, 0
    blocks = read_blocks(
        path,
        model.preprocessing,
        target_position=position,
        image_shape=shape,
        options=options,
        keep=keep,
        warn=warn,
    )
    for place, block in enumerate(blocks):
        if isinstance(model, Classifier):
            answers = model.answer_table(block, place, probabilities=probabilities)
        else:
            with decoding():  # a GP's weights are read when they are first used
                answers, outside, wider = model.answer(block, bounds=bounds)
            rows, far, wide = rows + len(block), far + outside, wide + wider
        if clashes := [name for name in keep if name in answers]:
            raise InputError(f"--keep {clashes[0]}: the output has a column of that name. Rename yours.")
        kept = block[[KEPT + name for name in keep]].set_axis(keep, axis=1)
        yield pd.concat([kept, answers.set_axis(block.index)], axis=1)
    if far:
        warn(far_outside(far, rows))
    if bounds and isinstance(model, Regressor):
        for caution in model.bracket_cautions(wide, rows):
            warn(caution)
    if seed is not None and bundle.kind == "classification":
        warn(SEEDED)
