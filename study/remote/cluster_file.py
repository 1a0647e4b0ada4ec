"""A file for `ray up`, read for the way to its head."""

import getpass
import io
import queue
import threading
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import yaml

from boundlab.models.errors import InputError
from study.cluster.finding import is_loopback, is_up
from study.cluster.ssh import options_of
from study.remote.link import Head, LinkError

_CLOUD_SECONDS = 12


class ClusterFile:
    """`head_ip` is None for a cloud, which must be asked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._config = yaml.safe_load(path.read_bytes())
            provider = self._config["provider"]
            self.head_ip = str(provider["head_ip"]) if "head_ip" in provider else None
            self._outside = provider.get("external_head_ip")
            self._auth = dict(self._config.get("auth") or {})
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
        except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path} is not a file for `ray up`: it must be YAML with a `provider`. Correct it, or pass "
                "--cluster local."
            ) from None
        self.is_this_machine = is_loopback(self._outside or self.head_ip or "")

    def was_started(self) -> bool:
        """Say whether `ray up` has noted on this machine that the head runs. It does not for a cloud."""
        return is_up(self._config.get("cluster_name", "default"), self.head_ip)

    def head(self) -> Head:
        """Return the head, as `ray up` logs in to it."""
        host, auth = (self._outside or self.head_ip, self._auth) if self.head_ip else self._ask_cloud()
        return Head(f"{auth.get('ssh_user') or getpass.getuser()}@{host}", tuple(options_of(auth)))

    def _ask_cloud(self) -> tuple[str, dict[str, Any]]:
        from ray.autoscaler import sdk

        found: queue.Queue[tuple[str, dict[str, Any]] | BaseException] = queue.Queue()

        def ask() -> None:
            try:
                address = sdk.get_head_node_ip(str(self.path))  # first: the next call creates what is lacking
                found.put((address, sdk.bootstrap_config(self._config)["auth"]))  # with `ray up`'s key
            except BaseException as error:  # each cloud's library has errors of its own, and Ray exits
                found.put(error)

        with redirect_stdout(io.StringIO()):
            threading.Thread(target=ask, daemon=True).start()
            try:
                answer = found.get(timeout=_CLOUD_SECONDS)
            except queue.Empty:
                raise LinkError("its provider is silent.") from None
        if isinstance(answer, BaseException):
            raise LinkError(f"its provider names no head: {answer}")
        return answer
