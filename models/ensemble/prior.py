"""From the search to the prior: its share of the rows, its members, its scale, and the bound to use."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from boundlab.models.ensemble import learning_curves
from boundlab.models.ensemble.members import LEARNERS, last_fit, member_of
from boundlab.models.ensemble.search import MemberSearch, Trial
from boundlab.models.ensemble.selection import Selection, weigh
from boundlab.models.pnn.network import Gaussian
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.randomness import generator
from boundlab.models.serialization import Stored
from boundlab.models.steps import Call, SearchError, Shared, Steps, output_of
from boundlab.models.streams import stream_seed

_PROBE_SHARE = 0.3
_MOST_COPIES = 3
_LEAST_EFFORT = 0.5  # a member that cannot be given this much is left out, so that the others get more
_SCALES = np.geomspace(0.3, 1e-4, 15).tolist()
_NATS_FOR_NOISE = 0.1


@dataclass(frozen=True)
class Seat:
    """One member to be: a trial's recipe, the seconds that its last fit wants, and its weight in the vote."""

    trial: Trial
    seconds: float
    weight: float


def learning_curve(search: MemberSearch, selection: Selection) -> Steps[learning_curves.Curve]:
    """See how much worse the leading recipe does with fewer rows."""
    leader = search.trials[selection.trials[0]]
    call = search.cross_validation(leader.recipe, leader.effort, _PROBE_SHARE)
    yield call
    probe = yield from output_of(call)
    loss = weigh({0: search.answers[leader.number]}, search.labels).brier
    with_fewer = loss if probe.failure else weigh({0: probe.arrays["answers"]}, search.labels).brier
    scored = len(search.labels)
    slope = learning_curves.slope(loss, with_fewer, _PROBE_SHARE, selection.error * scored)
    return learning_curves.Curve(selection.error, search.fit_rows, scored, slope)


def learn_members(
    search: MemberSearch, selection: Selection, rows: Rows
) -> Steps[tuple[list[Stored], list[Seat], Selection]]:
    """Fit the selection's recipes again, on all of the prior's rows, as far as the time allows."""
    problem, budget = search.problem, search.budget

    def wanted(trial: Trial) -> float:
        kind = trial.recipe.kind
        return budget.seconds(kind, LEARNERS[kind].seconds(trial.recipe.settings, problem, len(rows.y)))

    lanes, seconds = budget.last_fits()
    while len(selection.trials) > 1:
        # More than its trial's effort is a bonus, so a member is dropped only if it would get much less.
        needed = [wanted(trial) * trial.effort for trial in map(search.trials.__getitem__, selection.trials)]
        slight = selection.weights.min() < 0.1 * selection.weights.sum()
        with_a_copy = [*selection.trials, selection.trials[0]]  # which is worth more than a slight member
        full = sum(min(seconds, wanted(search.trials[number])) for number in with_a_copy)
        if _LEAST_EFFORT * sum(needed) <= lanes * seconds and not (slight and full > lanes * seconds):
            break
        kept = np.delete(selection.trials, selection.weights.argmin()).tolist()
        selection = weigh({number: search.answers[number] for number in kept}, search.labels)
    seats = _seats(search, selection, wanted, lanes, seconds)
    shared = search.shared_problem, Shared(rows, rows)
    calls = [
        Call(
            last_fit,
            (seat.trial.recipe, *shared, effort, stream_seed(search.seed, f"member {place}")),
            gpu=search.wants_gpu(seat.trial.recipe),
        )
        for place, (seat, effort) in enumerate(zip(seats, _efforts(seats, lanes, seconds), strict=True))
    ]
    yield from calls
    learnt = []
    for call, seat in zip(calls, seats, strict=True):
        if not (output := (yield from output_of(call))).failure:
            learnt.append((member_of(output), seat))
    if not learnt:
        raise SearchError(f"every member's last fit failed, the last with {output.failure}")
    return [member for member, _ in learnt], [seat for _, seat in learnt], selection


def _seats(
    search: MemberSearch, selection: Selection, wanted: Callable[[Trial], float], lanes: int, seconds: float
) -> list[Seat]:
    """Seat each trial, and then more copies of the networks while there is time. The longest come first."""
    weights = zip(selection.trials, selection.weights.tolist(), strict=True)
    single = [
        Seat(search.trials[number], wanted(search.trials[number]), weight) for number, weight in weights
    ]
    seats = list(single)
    for seat in sorted(single, key=lambda seat: -seat.weight) * (_MOST_COPIES - 1):
        planned = sum(min(seconds, other.seconds) for other in [*seats, seat])
        if LEARNERS[seat.trial.recipe.kind].varies and seat.weight > 0 and planned <= lanes * seconds:
            seats.append(seat)
    shares = [replace(seat, weight=seat.weight / seats.count(seat)) for seat in seats]
    return sorted(shares, key=lambda seat: -seat.seconds)


def _efforts(seats: list[Seat], lanes: int, seconds: float) -> list[float]:
    """Deal the fits to the lanes, and shorten those of a lane that would take too long."""
    loads, places = [0.0] * lanes, []
    for seat in seats:
        places.append(loads.index(min(loads)))
        loads[places[-1]] += seat.seconds
    return [min(1.0, seconds / loads[lane]) for lane in places]


def vote_prior(answers: Tensor, selection: Selection, seats: list[Seat], nat: float, seed: int) -> Gaussian:
    """Centre the prior on the selection's vote, with the widest scale that costs next to no error.

    A wider prior lets the posterior move further for the same KL. `nat` is the error that one nat is worth,
    and `answers` are the seats' for the validation rows.
    """
    mean = torch.tensor([*(seat.weight for seat in seats), *selection.bias], dtype=torch.float32)
    source = generator(seed, "prior scale", mean.device)

    def logits(weights: Tensor) -> Tensor:
        return torch.einsum("rm,rmc->rc", weights[:, : len(seats)], answers) + weights[:, len(seats) :]

    # Judged by the vote's own probabilities: the few labels near its boundary would be mostly luck.
    chances = logits(mean.expand(len(answers), -1)).softmax(1)
    noises = [torch.randn(len(answers), len(mean), generator=source) for _ in range(8)]
    for scale in _SCALES:
        picked = [chances.gather(1, logits(mean + scale * noise).argmax(1, keepdim=True)) for noise in noises]
        if chances.amax(1).mean() - torch.cat(picked).mean() <= _NATS_FOR_NOISE * nat:
            break
    return Gaussian(mean, torch.full_like(mean, scale))
