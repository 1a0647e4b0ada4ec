"""The sbatch script under a real Slurm, and the RayJob's entry point through the real Jobs API."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from study.results import load_runs

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
STUDY = "{data: [t.csv], grid: {width: 8, prior_epochs: 2, epochs: [2, %d], draws: 500, lr: [0.001, 0.002]}}"
SLURM = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1
NodeName=a NodeHostname=localhost Port=7001 CPUs=1
NodeName=b NodeHostname=localhost Port=7002 CPUs=1
PartitionName=all Nodes=a,b Default=YES
"""


@pytest.fixture
def isolated(table, tmp_path):
    """Run a script where it has its own network and processes, so that all that it starts ends with it."""
    unshare = ["unshare", "--net", "--pid", "--uts", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("ip") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("it needs iproute2 and namespaces of its own")
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin",
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
    }

    def run(script):
        line = [*unshare, "bash", "-ec", f"hostname localhost; ip link set lo up\n{script}"]
        done = subprocess.run(
            line, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def results(out):
    return sorted(load_runs("s", out)[["kl", "certificate"]].to_numpy().tolist())


@pytest.mark.clusters
def test_the_rayjobs_entry_point_runs_through_the_jobs_api(isolated, undisturbed, tmp_path):
    (tmp_path / "s.yaml").write_text(STUDY % 3)
    (package := tmp_path / "job" / "theirs").mkdir(parents=True)
    (package / "__init__.py").touch()
    job = yaml.safe_load((ROOT / "docs" / "rayjob.yaml").read_bytes())["spec"]
    assert f"ray=={job['rayClusterSpec']['rayVersion']}" in (ROOT / "constraints.txt").read_text()
    entry = job["entrypoint"].replace("/boundlab/data", "/boundlab").replace("/boundlab", str(tmp_path))
    entry = entry.replace(" e1 ", f" {tmp_path}/s.yaml ")
    both = shlex.quote(f"{entry.replace(f'{tmp_path}/runs', 'relative')}; {entry}")
    asks = job["rayClusterSpec"].get("authOptions") == {"mode": "token"}
    operator = "export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=secret" if asks else ""  # as KubeRay does
    printed = isolated(f"""
        export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
        {operator}
        ray start --head --num-cpus=1 --dashboard-agent-listen-port=0
        ray job submit --address http://127.0.0.1:8265 --working-dir job \\
            --runtime-env-json '{{"py_modules": ["{package}"]}}' -- bash -c {both}
    """)
    assert "relative lies in Ray's copy of the job's working folder" in printed
    assert "Running on the Ray cluster at" in printed
    assert results(tmp_path / "runs") == undisturbed(tmp_path / "s.yaml")


def test_the_slurm_script_takes_a_folder_of_the_users_own_and_an_address_that_others_reach(isolated):
    printed = isolated(f"""
        ip addr add 10.99.0.1/32 dev lo
        hostname() {{ echo fe80::1 127.0.1.1; [ $1 = --ip-address ] || echo 10.99.0.1; }}
        ray() {{ echo "$RAY_TMPDIR $*"; }}
        export -f hostname ray
        SLURM_JOB_NUM_NODES=2 SLURM_JOB_ID=1 bash {ROOT}/docs/study.sbatch || true
    """)
    assert f"/tmp/ray-{os.getuid()} start --head --node-ip-address=10.99.0.1 " in printed


@pytest.mark.skipif(not shutil.which("sbatch"), reason="it needs Debian's slurmctld, slurmd and slurm-client")
@pytest.mark.clusters
def test_a_job_on_two_nodes_requeues_itself_and_resumes(isolated, undisturbed, tmp_path):
    (tmp_path / "s.yaml").write_text(STUDY % 3000)
    (tmp_path / "slurm.conf").write_text(SLURM.format(folder=tmp_path))
    isolated(f"""
        export SLURM_CONF=$PWD/slurm.conf
        ip addr add 10.99.0.1/32 dev lo  # Slurm resolves no name on a machine that has only 127.0.0.1
        mungekey --keyfile=munge.key
        munged --force --key-file=$PWD/munge.key --socket=$PWD/munge.socket --pid-file=$PWD/munge.pid \\
            --log-file=$PWD/munge.log --seed-file=$PWD/munge.seed
        mkdir state; slurmctld; slurmd -N a; slurmd -N b
        sbatch --nodes=2 --cpus-per-task=1 {ROOT}/docs/study.sbatch s.yaml
        until compgen -G 'runs/stages/*/*.safetensors'; do sleep 0.2; test -n "$(squeue -h)"; done
        scancel --batch --signal=USR1 1
        while test -n "$(squeue -h)"; do sleep 1; done
    """)
    log = (tmp_path / "slurm-1.out").read_text()
    assert "the same command resumes" in log and "4 runs finished, 0 failed" in log
    assert log.count("Ray runtime started") == 4
    assert results(tmp_path / "runs") == undisturbed(tmp_path / "s.yaml")
