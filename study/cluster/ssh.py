"""How we log in to a cluster's machines."""

import os
from collections.abc import Mapping
from typing import Any

ALWAYS = ("-o", "BatchMode=yes", "-o", "ConnectTimeout=8")
"""Never ask, and never wait long."""

HOST_KEYS = ("-o", "StrictHostKeyChecking=accept-new", "-o", "LogLevel=ERROR")
"""Remember a new host's key, and refuse one that has changed."""


def options_of(auth: Mapping[str, Any]) -> list[str]:
    """Return ssh's options for the `auth` of a file for `ray up`."""
    options = [*HOST_KEYS]
    if key := auth.get("ssh_private_key"):
        options += ["-i", os.path.expanduser(key), "-o", "IdentitiesOnly=yes"]  # noqa: PTH111
    if proxy := auth.get("ssh_proxy_command"):
        options += ["-o", f"ProxyCommand={proxy}"]
    return options
