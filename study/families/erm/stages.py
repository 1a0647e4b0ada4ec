"""The one stage of the ERM baseline, as workers compute it."""

from boundlab.models.pnn.memory import in_stacks
from boundlab.models.pnn.prior import fit_prior_means
from boundlab.models.pnn.schedule import Descent, Schedule
from boundlab.models.pnn.training import Fit
from boundlab.models.stochastic.gaussian import DivergedError
from boundlab.models.stochastic.sampling import Sampler
from study.data.dataset import Dataset
from study.families import Job, Output
from study.families.pnn.outputs import output_of
from study.families.pnn.problem import RunInputs


def fit_networks(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Train each job's network, keep its best epoch on the validation rows, and score it."""
    common = jobs[0].settings.as_prior()
    problem = RunInputs.of(dataset, common, device)
    network, split = problem.network(), problem.split
    validation, test = problem.rows(split.validation), problem.rows(split.test)
    schedule = Schedule(common.prior_epochs, common.seed, common.batch_size)
    descents = [
        Descent(job.settings.prior_lr, job.settings.prior_momentum, adam=common.optimizer == "adam")
        for job in jobs
    ]
    sampler, outputs = Sampler(network, validation.x[0], random=False), []
    learning = problem.rows(split.prior)

    def train(stack: slice) -> list[Fit]:
        return fit_prior_means(network, learning, schedule, descents[stack], validation)

    for fit in in_stacks(network, learning.x[: common.batch_size], len(jobs), train):
        output = output_of(fit, "prior")
        output.notes = {"preprocessing": problem.preprocessing.to_json()}
        problem.keep_graph(output)
        try:
            for name, rows in {"validation_error": validation, "test_error": test}.items():
                if len(rows.y) and not fit.failure:
                    output.metrics[name] = sampler.error_rate(fit.weights, rows, 1, common.seed)
                    output.metrics["validation_loss"] = fit.score
        except DivergedError as error:
            output = Output(failure=f"the run diverged: {error}")
        outputs.append(output)
    return outputs
