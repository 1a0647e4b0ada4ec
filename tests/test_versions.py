import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version


@pytest.mark.parametrize("name", ["openpyxl", "ray", "scikit-learn", "torch"])
def test_a_library_whose_private_names_we_use_is_capped_at_the_tested_release(name):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    [allowed] = (each.specifier for each in map(Requirement, project["dependencies"]) if each.name == name)
    tested = Version(version(name))
    assert tested in allowed and f"{tested.major}.{tested.minor + 1}" not in allowed
