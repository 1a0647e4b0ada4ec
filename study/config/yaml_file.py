"""Reading YAML that people wrote, within limits."""

from pathlib import Path
from typing import Any

import yaml

from boundlab.models.errors import InputError
from study.data.options import encoding_of

_MOST_BYTES = 1_000_000
_MOST_LEVELS = 30
_MOST_VALUES = 200_000  # with each alias written out


def read_yaml(path: Path) -> Any:
    """Return the file's content. A failure to open it raises OSError."""
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise InputError(f"{path} has more than {_MOST_BYTES:,} bytes, which is the limit for a study file.")
    try:
        return yaml.load(content.decode(encoding_of(content)), _Loader)
    except (yaml.reader.ReaderError, UnicodeError):
        raise InputError(f"{path} is not text. Save it again as UTF-8.") from None
    except (yaml.YAMLError, ValueError) as error:
        spaces = " Use plain spaces, not tabs or no-break spaces." * (b"\t" in content or b"\xa0" in content)
        raise InputError(f"{path} is not valid YAML.{spaces} Correct it and run again:\n{error}") from None


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, whose first value YAML would drop without a word, and keeps to the limits."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._level, self._sizes = 0, dict[int, int]()

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, self._level = self.peek_event().start_mark, self._level + 1
        if self._level > _MOST_LEVELS:
            raise yaml.MarkedYAMLError(None, None, f"it nests more than {_MOST_LEVELS} levels deep", mark)
        alias, node = self.check_event(yaml.AliasEvent), super().compose_node(parent, index)
        assert node
        if not alias:
            parts = [] if isinstance(node, yaml.ScalarNode) else node.value
            parts = [part for pair in parts for part in pair] if isinstance(node, yaml.MappingNode) else parts
            self._sizes[id(node)] = 1 + sum(self._sizes[id(part)] for part in parts)
        if self._sizes.get(id(node), _MOST_VALUES + 1) > _MOST_VALUES:
            raise yaml.MarkedYAMLError(None, None, f"it stands for more than {_MOST_VALUES:,} values", mark)
        self._level -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"the key {key.value!r} appears twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)
