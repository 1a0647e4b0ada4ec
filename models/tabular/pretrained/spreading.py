"""Encoding a table's images or texts once, on a search's workers, at a size that the time allows."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from boundlab.models.errors import InputError
from boundlab.models.steps import Call, Engine, Output, SearchError, Steps, output_of
from boundlab.models.tabular.pretrained import store
from boundlab.models.tabular.pretrained.checkpoint import Checkpoint

_log = logging.getLogger(__name__)

_SHARES = {"image": (1, 3 / 4, 1 / 2), "text": (1, 1 / 2)}  # of the size that it was trained at
_UNITS = {"image": "pixels", "text": "tokens"}
_PROBE = {"image": 12, "text": 128}
_A_CALL = {"image": 48, "text": 256}
_SECONDS_A_REPORT = 10


class Option(NamedTuple):
    """An encoder at one size, what the cache lacks of it, and the tokens that the first rows foretell."""

    checkpoint: Checkpoint
    lacking: list[Any]
    tokens: float


@dataclass(frozen=True)
class Work:
    """One column's options, the largest first. `probe` has a few items on which to time it."""

    options: list[Option]
    probe: list[Any]

    @classmethod
    def of(cls, checkpoint: Checkpoint, first: Sequence[Any], items: Sequence[Any], scale: float) -> Self:
        """Look in the cache. Only the `first` rows bear on the size, and the table is `scale` times those."""
        options = []
        for share in _SHARES[checkpoint.modality]:
            sized = checkpoint.model_copy(update={"size": max(1, round(share * checkpoint.size))})
            tokens = scale * _tokens(sized, sized.uncached(first))
            options.append(Option(sized, sized.uncached([*first, *items]), tokens))
        return cls(options, checkpoint.uncached(first)[: _PROBE[checkpoint.modality]])

    @property
    def tokens(self) -> float:
        """The work that is left at the full size."""
        return _tokens(self.options[0].checkpoint, self.options[0].lacking)

    def steps(self, engine: Engine, minutes: float | None, optional: bool) -> Steps[Checkpoint | None]:
        """Fill the cache. Return the encoder at its size, or None for an `optional` one that is too slow."""
        option, noun = self.options[0], f"{self.options[0].checkpoint.modality}s"
        full, lacking = option.checkpoint, option.lacking
        if minutes and self.probe:
            yield (call := Call(encode, (full, self.probe), gpu=True))
            rate = _keep(call, (yield from output_of(call))) / _tokens(full, self.probe) / engine.workers()
            fitting = [each for each in self.options if rate * each.tokens <= 60 * minutes]
            wanted = math.ceil(1.2 * rate * option.tokens / 60)
            if optional and not fitting:
                _log.warning(
                    f"Going on without {full.name}. It would take --minutes {wanted} for these {noun}."
                )
                return None
            option = (fitting or self.options[-1:])[0]
            lacking = lacking[len(self.probe) :]
            if option.checkpoint != full:
                lacking = option.lacking
                _log.warning(
                    f"To keep to the time, the {noun} get {option.checkpoint.size} {_UNITS[full.modality]}. "
                    f"{full.size} may give a much better model, and would take --minutes {wanted}."
                )
        yield from _spread(option.checkpoint, lacking)
        return option.checkpoint


def encode(checkpoint: Checkpoint, items: Sequence[Any], device: str) -> Output:
    """Return the items' features, and the seconds that they took once the encoder was loaded."""
    network, started = checkpoint.network, time.perf_counter()
    features = network.features(items, checkpoint.size, device)
    return Output({"seconds": time.perf_counter() - started}, arrays={"features": features})


def encode_here(checkpoint: Checkpoint, items: Sequence[Any]) -> None:
    """Fill the cache in this process."""
    for call in filter(None, _spread(checkpoint, checkpoint.uncached(items))):
        call.output = encode(*call.arguments, "cpu")  # type: ignore[call-arg]


def _spread(checkpoint: Checkpoint, items: Sequence[Any]) -> Steps[None]:
    """Store each call's features as they come, so that memory stays level and a kill loses little."""
    step, waiting, done = _A_CALL[checkpoint.modality], list[Call](), 0
    starts, reported = iter(range(0, len(items), step)), time.monotonic()
    what = f"{len(items):,} {checkpoint.modality}s"
    if items:
        _log.info(f"Encoding {what} with {checkpoint.name}.")
    while done < len(items):
        if (start := next(starts, None)) is None:
            yield None
        else:
            waiting.append(Call(encode, (checkpoint, items[start : start + step]), gpu=True))
            yield waiting[-1]
        for call, output in [(call, call.output) for call in waiting if call.output]:
            waiting.remove(call)
            _keep(call, output)
            done += len(call.arguments[1])
        if time.monotonic() > reported + _SECONDS_A_REPORT:
            reported = time.monotonic()
            _log.info(f"Encoded {done:,} of {what}.")


def _keep(call: Call, output: Output) -> float:
    checkpoint, items = call.arguments
    if output.failure:  # its node may lack the encoder's folder, or the network
        _log.warning(f"A worker could not encode {len(items)} rows, so this process does: {output.failure}")
        try:
            output = encode(checkpoint, items, "cpu")
        except InputError as error:  # on a remote head, this leaves the work to the user's machine
            raise SearchError(str(error).rstrip(".")) from None
    store.put(checkpoint.key, dict(zip(map(store.key_of, items), output.arrays["features"], strict=True)))
    return output.metrics["seconds"]


def _tokens(checkpoint: Checkpoint, items: Sequence[Any]) -> float:
    """Estimate the work, as a transformer counts it."""
    if checkpoint.modality == "image":
        return len(items) * checkpoint.size**2 / 196
    return sum(min(checkpoint.size, 2 + len(text) / 4) for text in items)
