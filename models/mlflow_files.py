"""The files that make a bundle an MLflow model. They say what MLflow imports and installs."""

import json
import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

_LOADER = "boundlab.models.serving"
_SOURCE = "${BOUNDLAB_SOURCE}"  # pip fills it in. By its name, an index might give someone else's package.
_BARE = "flavors:\n  python_function:\n    loader_module: {}\n"
NAMES = ("MLmodel", "python_env.yaml", "conda.yaml", "requirements.txt")
"""All that MLflow looks at."""


def versions_in_use() -> dict[str, str]:
    """Return the versions that a bundle records."""
    return {"python": platform.python_version(), "boundlab": version("boundlab")}


def texts(files: Mapping[str, Mapping[str, Any]], versions: Mapping[str, str]) -> dict[str, str]:
    """Return the text of each file, for a bundle with this content. JSON is YAML too."""
    python, needs = versions["python"], [_SOURCE]
    flavour = {"loader_module": _LOADER, "env": {"virtualenv": "python_env.yaml", "conda": "conda.yaml"}}
    model: dict[str, Any] = {"flavors": {"python_function": flavour}}
    if columns := _named_columns(files):
        # As text, a server hands on each cell as it was sent: 01 stays 01, and 3+ is not refused.
        inputs = [{"name": name, "type": "string", "required": False} for name in columns]
        model["signature"] = {"inputs": json.dumps(inputs)}
    content = {
        "MLmodel": model,
        "python_env.yaml": {"python": python, "build_dependencies": ["pip"], "dependencies": needs},
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
    }
    return {name: json.dumps(each, indent=1) + "\n" for name, each in content.items()}


def foreign(found: Mapping[str, str], files: Mapping[str, Mapping[str, Any]], declared: object) -> list[str]:
    """Name those of the `found` files that are not ours, given what the manifest `declared` of MLflow."""
    expected = {}
    if declared is True:  # before there was an environment: as it was written, or once it is migrated
        old = _BARE.format("models.serving")
        expected = {"MLmodel": old if found.get("MLmodel") == old else _BARE.format(_LOADER)}
    elif isinstance(declared, dict):
        pins = {name: str(declared.get(name)) for name in ("python", "boundlab")}
        if not all(re.fullmatch(r"\d[\w.+]*", pin) for pin in pins.values()):
            return ["MLmodel"]
        expected = texts(files, pins)
    return [name for name in NAMES if found.get(name) != expected.get(name)]


def _named_columns(files: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Name the columns of the bundle's table. An array's or an image's go by their places, and have none."""
    data, stored = files.get("data.json", {}), files.get("preprocessing.json", {})
    layout, reading = stored.get("layout"), stored.get("reading")
    if not (isinstance(layout, list) and isinstance(reading, dict)) or data.get("image_shape"):
        return []
    if all(re.fullmatch(r"(column_)?\d+", str(name)) for name in layout):
        return []
    dropped = reading["layout"] if isinstance(reading.get("layout"), list) else []
    return list(dict.fromkeys(map(str, [*dropped, *layout, data.get("target", "target")])))
