#!/bin/bash
# A study on Slurm: sbatch [--nodes N] [--gpus-per-node G] docs/study.sbatch e1 --data-dir DIR
#SBATCH --job-name=boundlab
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

cluster=local
if ((SLURM_JOB_NUM_NODES > 1)); then
    export RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0  # or the old head outlives a requeue
    trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
    # A job's own TMPDIR may be too long for Ray's sockets, and /tmp/ray belongs to the node's first user.
    export RAY_TMPDIR=/tmp/ray-$UID RAY_USAGE_STATS_ENABLED=0
    ray get-auth-token --generate >/dev/null  # unless there is one, in the home that the nodes share
    # The first IPv4 address that is not loopback, of the node's name or else of any interface.
    head=$({ hostname --ip-address; hostname --all-ip-addresses; } | tr ' ' '\n' | grep -vE '^127\.|:|^$' | head -1)
    head=${head:-127.0.0.1}
    port=$((20000 + SLURM_JOB_ID % 10000))
    cluster=$head:$port
    ray start --head --node-ip-address="$head" --port="$port" --num-cpus="$SLURM_CPUS_PER_TASK" \
        --include-dashboard=false --block &
    until (: <"/dev/tcp/$head/$port") 2>/dev/null; do kill -0 $! && sleep 1 || exit; done
    others=$((SLURM_JOB_NUM_NODES - 1))
    srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        ray start --address="$cluster" --num-cpus="$SLURM_CPUS_PER_TASK" --block &
fi

python -m study.grid "$@" --cluster "$cluster" &
study=$!
end_study() {
    kill -TERM "$study"
    wait "$study"
}
trap 'end_study; exit $?' TERM
trap 'end_study || scontrol requeue "$SLURM_JOB_ID"; exit $?' USR1  # the time is nearly up
wait "$study"
