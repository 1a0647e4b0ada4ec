"""All that we use of Ray's private names. pyproject.toml caps Ray's version for their sake."""

from collections.abc import Iterator
from contextlib import contextmanager

from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.autoscaler._private.local.node_provider import LocalNodeProvider
from ray.autoscaler._private.util import prepare_config

__all__ = ["LocalNodeProvider", "forget_token", "prepare_config", "without_unused_services"]

_UNUSED_SERVICES = ("start_api_server", "start_log_monitor", "start_monitor")


def forget_token() -> None:
    """Let the process join another cluster than its last, which has another token."""
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def without_unused_services() -> Iterator[None]:
    """Start no dashboard, log relay or autoscaler: they cost most of Ray's start, and it has no switch."""
    originals = {name: getattr(Node, name) for name in _UNUSED_SERVICES if hasattr(Node, name)}
    for name in originals:
        setattr(Node, name, lambda *_, **__: None)
    try:
        yield
    finally:
        for name, original in originals.items():
            setattr(Node, name, original)
