"""The stage store: each output is one safetensors file, named by the hash of its inputs."""

import json
import logging
from dataclasses import fields, replace
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from boundlab.models.files import LaterFormatError, check_version, write_whole
from study.families import Output

_log = logging.getLogger(__name__)

FORMAT = 1


class StageCache:
    """The outputs under one --out, shared by all of its studies. Only the driver writes here."""

    def __init__(self, out: Path) -> None:
        self._root = out / "stages"
        self._damaged: set[str] = set()

    def path(self, key: str) -> Path:
        """Return the file that holds, or would hold, an output."""
        return self._root / key[:2] / f"{key}.safetensors"

    def __contains__(self, key: object) -> bool:
        return self.get(str(key), arrays=False) is not None

    def get(self, key: str, *, arrays: bool = True) -> Output | None:
        """Return an output, or None if it is missing or cut short and so must be computed again."""
        try:
            with safe_open(self.path(key), "numpy") as file:
                check_version(self.path(key), int(file.metadata()["format"]), FORMAT)
                record, names = json.loads(file.metadata()["output"]), file.keys() if arrays else []
                return Output(**record, arrays={name: file.get_tensor(name) for name in names})
        except LaterFormatError:
            raise
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            if key not in self._damaged:
                self._damaged.add(key)
                _log.warning(f"{self.path(key)} is damaged ({error}), so it counts as not yet computed.")
            return None

    def keys(self) -> list[str]:
        """List the outputs that have a file."""
        return [path.stem for path in self._root.glob("*/*.safetensors")]

    def outputs(self) -> list[Output]:
        """Return every output, without its arrays."""
        return [output for key in self.keys() if (output := self.get(key, arrays=False))]

    def put(self, key: str, output: Output) -> None:
        """Store an output. Storing it again changes nothing."""
        record = {item.name: getattr(output, item.name) for item in fields(output) if item.name != "arrays"}
        arrays = {name: array.copy(order="C") for name, array in output.arrays.items()}
        write_whole(self.path(key), save(arrays, {"format": str(FORMAT), "output": json.dumps(record)}))

    def drop_arrays(self, key: str) -> None:
        """Keep only an output's metrics, curves and notes."""
        if (output := self.get(key)) and output.arrays:
            self.put(key, replace(output, arrays={}))
