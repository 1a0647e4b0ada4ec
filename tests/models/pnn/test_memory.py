import pytest
import torch

from boundlab.models.pnn.memory import in_stacks, stack_size
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import Minibatch, Quadratic
from boundlab.models.pnn.schedule import Descent
from boundlab.models.pnn.stacks import GaussianStack, PointStack


def test_a_stack_grows_with_the_memory_and_shrinks_with_the_batch(module, rows):
    network = Network(module("cnn4"))
    size = stack_size(network, rows.x, 2**32)
    assert stack_size(network, rows.x, 2**33) in (2 * size, 2 * size + 1)
    assert stack_size(network, rows.x[:10], 2**32) > size > 1
    assert stack_size(network, rows.x, 0) == 1


def test_a_stack_that_runs_out_of_memory_is_split_and_every_run_trained_once(module, rows):
    def train(stack):
        runs = list(range(11))[stack]
        if len(runs) > room:
            raise torch.OutOfMemoryError
        return runs

    network, room = Network(module("fcn")), 2
    assert in_stacks(network, rows.x, 11, train) == list(range(11))
    room = 0
    with pytest.raises(torch.OutOfMemoryError):
        in_stacks(network, rows.x, 11, train)


@pytest.mark.parametrize("name", ["fcn", "cnn4"])
def test_a_step_never_waits_for_its_device(name, module, rows):
    """The meta device has shapes and no values, so reading one raises."""
    network = Network(module(name), "meta")
    starts, descents = [network.initial.with_scale(0.1)] * 2, [Descent(0.1, 0.9)] * 2
    gaussian = GaussianStack(
        network, starts, descents, anchors=starts, objective=Quadratic(), rows=101, noise=torch.Generator()
    )
    for stack in (PointStack(network, starts, descents), gaussian):
        objective = stack.step(Minibatch(rows.x.to("meta"), rows.y.to("meta")))["objective"]
        assert objective.is_meta
        assert objective.shape == (2,)


def test_a_worker_on_a_shared_gpu_plans_for_its_share(module, rows, cuda, monkeypatch):
    def first_stack(share):
        monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda: share)
        return in_stacks(network, rows.x.to("cuda"), 10**4, lambda part: [part.stop] * 10**4)[0]

    network = Network(module("cnn4"), "cuda")
    assert 3 * first_stack(0.25) < first_stack(1)
