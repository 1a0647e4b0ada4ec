"""A stored prior keeps the inputs that it learnt from, even where this release would choose others."""

from functools import partial

from boundlab.models.tabular.preprocessing import Preprocessing
from study.families import Job
from study.families.pnn import stages
from study.families.pnn.settings import PNNSettings
from tests.datasets import dataset_of


def test_priors_of_two_releases_go_on_in_one_batch(table, monkeypatch):
    dataset = dataset_of("t", table.assign(id=range(len(table))), "label")
    settings = PNNSettings(width=4, prior_epochs=2, epochs=1, draws=300)
    [new] = stages.learn_priors(dataset, [Job(settings, {})], "cpu")
    monkeypatch.setattr(Preprocessing, "fit", partial(Preprocessing.fit, keep_all=True))
    [old] = stages.learn_priors(dataset, [Job(settings, {})], "cpu")
    numbers, *others = old.notes["preprocessing"]["encoders"]
    old.notes["preprocessing"] = {key: numbers[key] for key in ("centre", "spread")} | {
        "numeric": numbers["columns"],
        "categories": {each["columns"][0]: each["categories"] for each in others},
    }
    monkeypatch.delattr(Preprocessing, "fit")

    jobs = [Job(settings, {"prior": prior}) for prior in (new, old, new)]
    for job, output in zip(jobs, stages.learn_posteriors(dataset, jobs, "cpu"), strict=True):
        job.earlier["posterior"] = output
    sizes = [output.metrics["parameters"] for output in stages.certify_posteriors(dataset, jobs, "cpu")]
    assert sizes == [58, 62, 58]  # 6 or 7 inputs, two layers of 4, and 2 classes
