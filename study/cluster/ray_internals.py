"""All that we use of Ray's private names. pyproject.toml caps Ray's version for their sake."""

from contextlib import AbstractContextManager
from unittest.mock import DEFAULT, patch

from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.autoscaler._private.local.node_provider import LocalNodeProvider
from ray.autoscaler._private.util import prepare_config

__all__ = ["LocalNodeProvider", "forget_token", "prepare_config", "without_unused_services"]


def forget_token() -> None:
    """Let the process join another cluster than its last, which has another token."""
    AuthenticationTokenLoader.instance().reset_cache()


def without_unused_services() -> AbstractContextManager[object]:
    """Start no dashboard, log relay or autoscaler: they cost most of Ray's start, and it has no switch."""
    return patch.multiple(Node, start_api_server=DEFAULT, start_log_monitor=DEFAULT, start_monitor=DEFAULT)
