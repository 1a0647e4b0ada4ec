"""Which cluster a study takes, and that one which does not answer is never replaced by this machine."""

import getpass
import json
import socket
import sys
from pathlib import Path

import pytest
import yaml

from boundlab.models.errors import InputError
from study.remote.discovery import locate
from study.remote.protocol import job_of

COMMITTED = Path(__file__).parents[3] / "cluster.yaml"


@pytest.fixture(autouse=True)
def _no_cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_ADDRESS")
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))


def test_a_port_that_is_open_and_silent_is_no_cluster(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(InputError, match="no Ray cluster answers at RAY_ADDRESS="):
            locate(None, tmp_path)
        assert locate("local", tmp_path) is None


@pytest.mark.parametrize(
    "named", ["", "head", "-oProxyCommand=x:1", "a b:1", "ray://head:10001", "none.yaml"]
)
def test_what_is_neither_file_nor_address_is_refused(named, tmp_path):
    with pytest.raises(InputError, match=r"HOST:PORT|cannot read"):
        locate(named, tmp_path)


def test_the_file_in_the_working_folder_must_answer_once_it_has_been_started(tmp_path, capsys):
    # The proxy fails at once, so ssh opens no connection.
    config = {"provider": {"type": "local", "head_ip": "head"}, "auth": {"ssh_proxy_command": "false"}}
    Path("cluster.yaml").write_text(yaml.safe_dump(config))
    assert locate(None, tmp_path) is None
    assert "Not using cluster.yaml" in capsys.readouterr().err

    job_of(tmp_path / "sent")
    with pytest.raises(InputError, match=r"cluster\.yaml does not answer"):
        locate(None, tmp_path / "sent")

    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "cluster-default.state").write_text(json.dumps({"head": {"state": "running"}}))
    with pytest.raises(InputError, match=r"cluster\.yaml does not answer"):
        locate(None, tmp_path)


def test_the_committed_file_is_this_user_on_this_machine_with_every_port_on_loopback(tmp_path):
    from ray.autoscaler.sdk import bootstrap_config

    config = bootstrap_config(yaml.safe_load(COMMITTED.read_bytes()), no_config_cache=True)
    assert (config["provider"]["type"], config["auth"]["ssh_user"]) == ("local", getpass.getuser())
    assert "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0" in config["head_start_ray_commands"][-1]
    assert sys.executable in config["head_setup_commands"][0]
    Path("cluster.yaml").write_bytes(COMMITTED.read_bytes())
    assert locate(None, tmp_path) is None
