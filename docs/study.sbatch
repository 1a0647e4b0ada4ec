#!/bin/bash
# A study on one Slurm node: sbatch docs/study.sbatch e1 --data-dir DIR
#SBATCH --job-name=boundlab
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@60

exec python -m study.grid "$@" --cluster local
