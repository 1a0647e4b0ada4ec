"""Asking a cloud, through Ray's launcher, where a cluster's head is."""

from pathlib import Path
from typing import Any

import yaml
from ray.autoscaler import sdk


def find_head(file: Path) -> tuple[str, dict[str, Any]]:
    """Return the head's address, and the `auth` section with the key that `ray up` made."""
    address = sdk.get_head_node_ip(str(file))  # first, since the next call creates what a cluster lacks
    return address, sdk.bootstrap_config(yaml.safe_load(file.read_bytes()))["auth"]
