"""Where the work runs: --cluster, RAY_ADDRESS, the cluster.yaml in the working folder, or this machine."""

import logging
import os
import re
from pathlib import Path

from boundlab.models.errors import InputError
from boundlab.models.files import path_of
from study.cluster.finding import answers, find_cluster, is_loopback, is_node_of
from study.cluster.session import IN_PROCESS
from study.remote.cluster_file import ClusterFile
from study.remote.link import Head, Link, LinkError
from study.remote.protocol import job_path

_log = logging.getLogger(__name__)

_DEFAULT = Path("cluster.yaml")
_OWN_HEAD = "127.0.0.1:6379"
_INSTEAD = "Or pass --cluster local to run on this machine."

Place = Head | str | None
"""A head to reach by ssh, the address of a cluster of which this machine is a node, or just this machine."""


def locate(named: str | None, out: Path | None) -> Place:
    """Find the place, and check that it answers."""
    source = f"--cluster {named}" if named is not None else f"RAY_ADDRESS={os.environ.get('RAY_ADDRESS')}"
    pending = out is not None and os.path.isfile(job_path(out))  # noqa: PTH113
    place: Place
    if named == IN_PROCESS:
        return named
    if named is not None and (os.path.isfile(named) or named.endswith((".yaml", ".yml"))):  # noqa: PTH113
        place = _of_file(ClusterFile(path_of(named)), expected=True)
    elif named is not None or (named := os.environ.get("RAY_ADDRESS") or None):
        place = find_cluster(named) if named in ("local", "auto") else _of_address(named, source)
    elif _DEFAULT.is_file():
        file = ClusterFile(_DEFAULT)
        expected = file.was_started() or (pending and not file.is_this_machine)
        place = _of_file(file, expected=expected) or find_cluster()
    else:
        place = find_cluster()
    if pending and not isinstance(place, Head):
        _log.warning(f"A remote head may hold more results for {out}. Name it with --cluster to get them.")
    return place


def _of_file(file: ClusterFile, *, expected: bool) -> Place:
    """Return the file's cluster. If it is not up, that is an error where it was `expected` to be."""
    try:
        if file.is_this_machine:
            if (address := find_cluster("")) or not expected:
                return address
            if answers(_OWN_HEAD):  # Ray's note is elsewhere where a login over ssh has another TMPDIR
                return _OWN_HEAD
            raise LinkError("Ray is not running on this machine.")
        return _reached(file.head())
    except LinkError as error:
        if expected:
            raise InputError(
                f"the cluster of {file.path} does not answer: {error}\nStart it with `ray up`. {_INSTEAD}"
            ) from None
        _log.warning(f"Not using {file.path}: {error}")
        return None


def _of_address(named: str, source: str) -> Place:
    parts = re.fullmatch(r"(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", named)
    if not parts:
        raise InputError(
            f"no Ray cluster answers at {source}. Give its head as HOST:PORT or USER@HOST:PORT. {_INSTEAD}"
        )
    user, host, port = parts.groups("")
    if not user and (is_loopback(host) or is_node_of(named)):
        if not answers(named):
            raise InputError(f"no Ray cluster answers at {source}. Check the address. {_INSTEAD}")
        return named
    # The name may be one that only ssh knows, so the head finds its own address and checks the port.
    head = Head(user + host.strip("[]"), port=int(port))
    if not user and _DEFAULT.is_file() and (file := ClusterFile(_DEFAULT)).head_ip == host:
        head = file.head()
    try:
        return _reached(head)
    except LinkError as error:
        raise InputError(
            f"no Ray cluster answers at {source}: {error}\nThis machine is not one of its nodes, so it must "
            f"be able to log in to the head. {_INSTEAD}"
        ) from None


def _reached(head: Head) -> Head:
    Link(head).close()
    return head
