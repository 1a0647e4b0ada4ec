"""Finding a family by its name: a built-in one, or one that a package offers as an entry point."""

import copyreg
import pkgutil
from functools import cache
from importlib.metadata import entry_points

from boundlab.models.errors import InputError, unknown
from study.code.reference import Code
from study.families.base import Family
from study.families.metrics import Metric

BUILT_IN = {
    "pnn": "study.families.pnn:PNN",
    "erm": "study.families.erm:ERM",
    "gp": "study.families.gp:GP",
}


@cache
def registered() -> dict[str, str]:
    """Return where each family is, by name."""
    return {point.name: point.value for point in entry_points(group="boundlab.families")} | BUILT_IN


def find_family(name: str) -> Family:
    """Return the family of that name, or the one in the user's code."""
    if not isinstance(name, Code) and name not in registered():
        raise InputError(f"{unknown('family', name, registered())} Or write FILE.py:CLASS.")
    found = name.load() if isinstance(name, Code) else pkgutil.resolve_name(registered()[name])
    if hasattr(found, "fit") and hasattr(found, "get_params"):
        raise InputError(
            f"{name} is a scikit-learn estimator, and no family. Use `boundlab tune`, or in Python "
            "CertifiedSearchCV."
        )
    if not (isinstance(found, type) and issubclass(found, Family)):
        raise InputError(f"the family {name} must be a subclass of study.families.Family.")
    family = found()
    family.name = name
    # It travels by name, so that a worker loads the user's file before anything that the file defines.
    copyreg.pickle(found, lambda each: (find_family, (each.name,)) if each.name else (found, ()))
    return family


def family_of(name: str) -> Family:
    """Return the family on a record. One in a user's file is a plain Family."""
    return find_family(name) if name in registered() else Family()


@cache
def built_in_metrics() -> dict[str, Metric]:
    """Return the metrics of the built-in families by name, and their other labels as metrics with no role."""
    families = [find_family(name) for name in BUILT_IN]
    labels = {name: Metric(name, label) for family in families for name, label in family.labels.items()}
    return labels | {metric.name: metric for family in reversed(families) for metric in family.metrics}
