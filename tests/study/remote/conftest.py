"""Machines made of namespaces: each has its own network, processes, /tmp and home, and there is no way out.

`ray up`, `ray down` and `ray stop` kill by name, so they must only ever run inside one of these.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[3]
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
UNSHARE = ["unshare", "--net", "--mount", "--pid", "--uts", "--fork", "--kill-child", "--mount-proc"]
PROFILE = """
export RAY_OVERRIDE_RESOURCES='{"CPU": 1}' AUTOSCALER_UPDATE_INTERVAL_S=1
export RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=3000 RAY_health_check_failure_threshold=3
"""
# The environment is put back after /tmp is replaced, in case it lies there. Bash reaps what is orphaned,
# and its end switches the machine off, so that no test waits for ever.
BOOT = """
set -e
hostname "$1"; disk=$2; shift 2
ip link set lo up
mount -t tmpfs run /run; mkdir /run/sshd
mount --bind "$disk/passwd" /etc/passwd
for kept; do
    if [[ $kept = /tmp/* ]]; then mount --bind -o X-mount.mkdir "$kept" "$disk/${kept#/tmp/}"; fi
done
mount --rbind "$disk" /tmp
echo booted
sleep 1500 & wait
"""


class Machine:
    """`disk` is its /tmp, and the home of its user, ada, is /tmp/home."""

    def __init__(self, name, address, folder):
        self.address, self.disk = address, folder / name
        shutil.copytree(folder / "keys", self.disk / "home" / ".ssh")
        (self.disk / "home" / ".profile").write_text(PROFILE)
        (self.disk / "passwd").write_text(
            "ada:*:0:0::/tmp/home:/bin/bash\nsshd:*:105:65534::/run/sshd:/usr/sbin/nologin\n"
        )
        self._unshare = subprocess.Popen(
            [*UNSHARE, "bash", "-c", BOOT, "boot", name, self.disk, sys.prefix, sys.base_prefix],
            stdout=subprocess.PIPE,
            env={"PATH": PATH},
        )
        assert self._unshare.stdout.readline() == b"booted\n"
        [self.init] = psutil.Process(self._unshare.pid).children()

    def start(self, script):
        return subprocess.Popen(
            ["nsenter", f"--target={self.init.pid}", "-n", "-m", "-p", "-u", "bash", "-c", script],
            env={"PATH": f"{Path(sys.executable).parent}:{PATH}", "HOME": "/tmp/home", "USER": "ada"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, script, status=0):
        process = self.start(script)
        printed = process.communicate(timeout=900)[0]
        assert process.returncode == status, printed
        return printed

    def serve_ssh(self):
        keys = "-h /tmp/home/.ssh/id_ed25519 -o StrictModes=no"
        self.run(f"$(command -v sshd) -f /dev/null {keys} -E /tmp/sshd.log")

    def processes(self):
        """Return the command line of each of its processes."""
        return self.run("ps -eww -o args")

    def power_off(self):
        if self._unshare.poll() is None:
            self._unshare.kill()  # --kill-child takes the namespace's first process, and so all
        self._unshare.wait()


@pytest.fixture
def lab(tmp_path):
    """A laptop with a checkout in /tmp/work, a head and two workers, on one switch."""
    missing = [
        t
        for t in ("unshare", "nsenter", "ip", "ps", "sshd", "ssh", "rsync")
        if not shutil.which(t, path=PATH)
    ]
    if missing:
        pytest.skip(f"a cluster of namespaces needs {', '.join(missing)}")
    probe = [*UNSHARE, sys.executable, "-c", "import os; os.setgroups([]); os.setuid(105)"]
    if os.geteuid() or subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("namespaces in which sshd can run are not allowed here: they need the real root")
    (keys := tmp_path / "keys").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / "id_ed25519"], check=True)
    shutil.copy(keys / "id_ed25519.pub", keys / "authorized_keys")
    (keys / "known_hosts").write_text("* " + (keys / "id_ed25519.pub").read_text())
    machines = []
    try:
        for number, name in enumerate(("laptop", "head", "worker", "old"), 1):
            machines.append(Machine(name, f"10.99.0.{number}", tmp_path))
        laptop, *nodes = machines
        laptop.run(f"ip link add switch up type bridge && ip addr add {laptop.address}/24 dev switch")
        for number, node in enumerate(nodes):
            cable = (
                f"ip link add port{number} up master switch type veth peer name eth0 netns {node.init.pid}"
            )
            subprocess.run(
                ["nsenter", f"--target={laptop.init.pid}", "-n", *cable.split()],
                env={"PATH": PATH},
                check=True,
            )
            node.run(f"ip addr add {node.address}/24 dev eth0 && ip link set eth0 up")
        for name in ("boundlab", "bounds", "dashboards", "models", "study"):
            shutil.copytree(ROOT / name, laptop.disk / "work" / name, symlinks=True)
        for name in ("cluster.yaml", "pyproject.toml", "constraints.txt", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, laptop.disk / "work")
        yield machines
    finally:
        for machine in machines:
            machine.power_off()
