# A Ray cluster of one machine, this one. docs/running.md says what it needs.
#
#     ray up cluster.yaml
#     python -m study.grid e1
#     ray down cluster.yaml
cluster_name: boundlab

provider:
  type: local
  head_ip: 127.0.0.1
  worker_ips: []

auth:
  ssh_user: YOUR_LOGIN  # what `whoami` prints; Ray does not expand $USER

head_start_ray_commands:
  - ray stop
  # The first setting keeps every port on loopback. With the second left out, listed workers never join.
  - >-
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_enable_autoscaler_v2=0
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --disable-usage-stats --include-dashboard=false
