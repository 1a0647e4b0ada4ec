"""From a study's finished run to a bundle."""

from contextlib import suppress
from pathlib import Path

from boundlab.models.errors import InputError
from study.bundles.folder import check_destination, save
from study.code.reference import Code
from study.config.study_file import StudyFile, built_in_studies, read_study_file
from study.data.dataset import Dataset
from study.data.options import FileOptions
from study.data.sources import Sources, name_of
from study.engine.recovery import stages_of
from study.families import Family
from study.families.base import StudyRun
from study.families.independence import VOUCHED, guarded, is_stated
from study.families.registry import find_family, registered
from study.families.settings import Settings
from study.results import load_results
from study.storage.output_dir import check_format
from study.tracking.client import Tracker, has_store
from study.tracking.provenance import Provenance
from study.tracking.records import Logged


def export(
    run_id: str,
    out: Path,
    runs: Path,
    data: str | None = None,
    target: str | None = None,
    data_dir: Path | None = None,
    options: FileOptions | None = None,
    *,
    independent: bool = False,
) -> None:
    """Write the run's bundle to `out`. The arguments from `data` on replace what the run recorded."""
    check_destination(out)
    family, study, logged = find_run(run_id, runs)
    dataset = data_of(family, logged, data, target, data_dir, options)
    origin, file = _origin(logged)
    vouched = independent or VOUCHED in logged.tags.get("warnings", "")
    stated = vouched or is_stated(file.independent, origin.data or logged.tags["dataset"], dataset)
    dataset, sampling = guarded(dataset, classes=family.classifies, stated=stated)
    settings = _settings(family, logged, Path(origin.study).parent)
    stages = stages_of(family, logged, settings, dataset, runs)
    bundle = family.export(StudyRun(logged.id, study, settings, logged.metrics, stages), dataset)
    bundle.summary.update(sampling.to_json())
    bundle.summary.update({name: value for name, value in logged.settings.items() if "." in name})
    save(bundle, out)


def data_of(
    family: Family,
    logged: Logged,
    data: str | None = None,
    target: str | None = None,
    data_dir: Path | None = None,
    options: FileOptions | None = None,
) -> Dataset:
    """Read again the table that a run learnt from."""
    origin, file = _origin(logged)
    name, fingerprint = logged.tags["dataset"], logged.tags["fingerprint"]
    source = data if data and data != name else origin.data or name
    sources = Sources(
        data_dir or (Path(origin.data_dir) if origin.data_dir else None),
        target or origin.target,
        {name_of(source): file.datasets[name]} if name in file.datasets else {},
        classes=family.classifies,
        options=(options or FileOptions()).over(origin.options),
    )
    dataset = sources.load_again(source, fingerprint)
    if dataset.description.fingerprint != fingerprint:
        raise InputError(
            f"{source} is not the table that the run learnt from. Give that with --data and --target."
        )
    return dataset


def best_run(study: str, runs: Path, data: str | None = None) -> str:
    """Return the id of a study's best run at its largest scale. Of several data sets, `data` names one."""
    results = load_results(
        read_study_file(study)[0].name if study.endswith((".yaml", ".yml")) else study, runs
    )
    finished = next((found for scale in results.scales if len(found := results.finished(scale))), None)
    if finished is None:
        raise InputError(f"no run of {results.name} has finished, so it has no model.")
    if len(names := sorted(set(finished["dataset"]))) > 1:
        if not data or name_of(data) not in names:
            raise InputError(f"{results.name} ran on {', '.join(names)}. Name one with --data.")
        finished = finished[finished["dataset"] == name_of(data)]
    return results.metrics.ranked(results.metrics.with_ratios(finished))["run_id"].iloc[0]


def _origin(logged: Logged) -> tuple[Provenance, StudyFile]:
    origin = Provenance.parse(logged.tags.get("command", "")) or Provenance("")
    at_hand = origin.study in built_in_studies() or Path(origin.study).is_file()
    return origin, read_study_file(origin.study)[0] if at_hand else StudyFile(name="absent")


def find_run(run_id: str, runs: Path) -> tuple[Family, str, Logged]:
    """Return a finished run, after its family and its study's name."""
    check_format(runs)
    found = Tracker(runs).find_run(run_id) if has_store(runs) else None
    if found is None:
        raise InputError(
            f"{runs} has no run {run_id!r}. Check --runs, and the ids in `boundlab report --csv`."
        )
    study, logged = found
    if study.facts["family"] not in registered():
        raise InputError(
            f"the family {study.facts['family']} is not installed, so its runs cannot be exported."
        )
    family = find_family(study.facts["family"])
    if not family.stages:
        raise InputError(
            f"run {run_id} is a trial of boundlab certify, which wrote its own bundle. Use that."
        )
    if logged.status != "finished":
        raise InputError(f"run {run_id} did not finish, so it has no model. Choose another.")
    return family, study.name, logged


def _settings(family: Family, logged: Logged, folder: Path) -> Settings:
    """Return the run's settings, with the user's code if it is still there. Only a lost stage runs that."""
    given = {name: value for name, value in logged.settings.items() if name in family.settings.model_fields}
    for name in (pair.partition("=")[0] for pair in logged.tags.get("code", "").split()):
        with suppress(InputError, KeyError):
            own = {k.partition(".")[2]: v for k, v in logged.settings.items() if k.startswith(f"{name}.")}
            given[name] = Code.read(given[name], folder).given(own)
    return family.settings().model_copy(update=given)
