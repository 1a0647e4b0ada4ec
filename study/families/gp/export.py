"""A study's GP run as a bundle."""

import logging

from boundlab.models.bundle import Bundle
from boundlab.models.gp.methods import UNPROVED
from boundlab.models.gp.persistence import frozen, refit
from boundlab.models.tabular.preprocessing import Preprocessing
from study.bundles.regression.content import fit_figures, held_out_figures, pack
from study.bundles.regression.rows import RegressionRows
from study.data.dataset import Dataset
from study.errors import InputError
from study.families.base import StudyRun
from study.families.gp.stages import cut_of, model_of

_log = logging.getLogger(__name__)


def export(run: StudyRun, dataset: Dataset) -> Bundle:
    """Bundle the run's hyperparameters and choices. Its figures are computed again from those."""
    [stage], cut = run.stages.values(), cut_of(dataset, run.settings)
    if reason := stage.notes.get("no_kernel"):
        raise InputError(f"{run.settings.kernel} cannot be stored without its code: {reason}.")
    if "preprocessing" in stage.notes:
        preprocessing = Preprocessing.from_json(stage.notes["preprocessing"])
    else:  # the first release left out no column, and kept only the hyperparameters
        preprocessing = Preprocessing.fit(dataset.inputs.iloc[cut.train], keep_all=True)
        if run.settings.method != "exact":
            _log.warning(
                "This run kept no inducing points, so they are chosen afresh. The bundle's figures may "
                "differ from the run's."
            )
    rows = RegressionRows.cut(dataset, cut, preprocessing)
    model = refit(frozen(model_of(run.settings, "cpu"), stage.notes), *rows.train, stage.arrays)
    about = {"run_id": run.id, "study": run.study, "dataset": dataset.description.name, "status": "finished"}
    summary = about | {"target": dataset.target.name, **run.settings.model_dump(), "lml_exact": None}
    summary |= run.metrics | fit_figures(model) | held_out_figures(model, rows.test)
    summary["warnings"] = [*dataset.warnings, *([] if model.lml_proved_ else [UNPROVED])]
    return pack(model, rows, summary, dataset, cut)
