"""The user's end of an ssh connection to the agent on a head. Each connection brings the current code."""

import io
import os
import shlex
import subprocess
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError
from study.cluster.session import PACKAGES
from study.cluster.ssh import ALWAYS
from study.remote import protocol

_ANSWER_SECONDS = 14
_OPTIONS = (*ALWAYS, "-o", "ServerAliveInterval=10", "-o", "ServerAliveCountMax=6")
_BOOTSTRAP = """
import io, runpy, sys, tempfile, zipfile
print(%r, end="", flush=True)
with tempfile.TemporaryDirectory(prefix="boundlab") as code:
    zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read(int(sys.argv[1])))).extractall(code)
    sys.path.insert(0, code)
    runpy.run_module("study.remote.agent", run_name="__main__")
""" % ("\n" + protocol.GREETING.decode())
# A cluster that was set up in another way has its Python beside the `ray` of a login shell.
_SHELL = """
python=~/.boundlab/python
[ -x "$python" ] || python=$(dirname "$(command -v ray)")/python
[ -x "$python" ] || python=python3
exec "$python" -c "$@"
"""


@dataclass(frozen=True)
class Head:
    """A head as ssh reaches it. `port` is Ray's, where the user has named one."""

    login: str
    options: tuple[str, ...] = ()
    port: int | None = None


class LinkError(InputError):
    """The head could not be reached, or no longer can be."""


class Link:
    """An open connection. `versions` are the head's."""

    def __init__(self, head: Head) -> None:
        self._head, code = head, _zipped_code()
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts until `close`)
        remote = shlex.join(["bash", "--login", "-c", _SHELL, "boundlab", _BOOTSTRAP, str(len(code))])
        try:
            self._ssh = subprocess.Popen(
                ["ssh", "-T", *head.options, *_OPTIONS, "--", head.login, remote],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                start_new_session=True,  # Ctrl-C is for us
            )
        except FileNotFoundError:
            raise LinkError(f"reaching {head.login} needs `ssh`, which is not installed.") from None
        assert self._ssh.stdin and self._ssh.stdout
        self._to, self._from = self._ssh.stdin, self._ssh.stdout
        deadline = threading.Timer(_ANSWER_SECONDS, self._ssh.kill)
        deadline.start()
        try:
            with self._talking():
                if protocol.GREETING not in self._from:
                    raise EOFError
                self._to.write(code)
            self.versions: dict[str, str] = self.call("greet", port=head.port)["versions"]
        except BaseException:
            self.close()
            raise
        finally:
            deadline.cancel()

    def call(self, request: str, payload: bytes = b"", /, **arguments: Any) -> dict[str, Any]:
        """Have the agent do something, and return its answer."""
        self.send(request, payload, **arguments)
        return self.receive()[0]

    def send(self, request: str, payload: bytes = b"", /, **arguments: Any) -> None:
        """Ask without waiting."""
        with self._talking():
            protocol.send(self._to, {"request": request, **arguments}, payload)

    def receive(self) -> tuple[dict[str, Any], bytes]:
        """Wait for the next answer."""
        with self._talking():
            answer, payload = protocol.receive(self._from)
        if "refusal" in answer:
            raise LinkError(f"on {self._head.login}: {answer['refusal']}")
        return answer, payload

    def close(self) -> None:
        """Hang up. A study on the head goes on."""
        self._ssh.kill()
        self._ssh.wait()
        for pipe in (self._to, self._from, self._complaints):
            with suppress(OSError):
                pipe.close()

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, BrokenPipeError):
            with suppress(subprocess.TimeoutExpired):
                self._ssh.wait(1)
            self._complaints.seek(0)
            said = self._complaints.read().decode(errors="replace").strip().splitlines() or ["it is silent"]
            if any("HOST IDENTIFICATION HAS CHANGED" in line for line in said):
                host = self._head.login.rpartition("@")[2]
                raise LinkError(
                    f"the host key of {host} has changed. If you know why, as when a cloud reuses an "
                    f"address, forget the old one: ssh-keygen -R {host}"
                ) from None
            raise LinkError(f"{self._head.login} does not answer over ssh: {said[-1].rstrip('.')}.") from None


def _zipped_code() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for package in PACKAGES:
            for folder, _, names in os.walk(package, followlinks=True):  # a checkout's boundlab/ holds links
                for path in (Path(folder, name) for name in names if not name.endswith(".pyc")):
                    archive.write(path, path.relative_to(package.parent))
    return content.getvalue()
