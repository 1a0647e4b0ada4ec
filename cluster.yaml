# A Ray cluster of machines that you can reach with ssh. As it stands, that is this one.
# See docs/how-to/clusters.md.
#
#     ray up cluster.yaml
#     python -m study.grid e1
#     ray down cluster.yaml
cluster_name: boundlab

provider:
  # Ray's `local` provider, with your login name, your versions and this checkout filled in.
  type: external
  module: study.cluster.provider.Machines
  head_ip: 127.0.0.1  # with workers, an address at which they reach it
  worker_ips: []

# ssh_user defaults to your login name here. Add ssh_private_key if the head cannot already log in to the
# workers. Ray copies that key to the head, so make one for the purpose.
auth: {}

rsync_exclude: [__pycache__]

setup_commands:
  - python3 -I ~/.boundlab/source/study/cluster/install.py

head_start_ray_commands:
  - ~/.boundlab/bin/ray stop
  # Under the newer autoscaler, listed workers never join.
  - >-
    RAY_enable_autoscaler_v2=0 RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor
    ~/.boundlab/bin/ray start --head --node-ip-address="$BOUNDLAB_HEAD" --port=6379
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats --include-dashboard=false

worker_start_ray_commands:
  - ~/.boundlab/bin/ray stop
  # The node's address is the one at which the head has just reached it.
  - >-
    RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor
    ~/.boundlab/bin/ray start --address="$BOUNDLAB_HEAD:6379" --disable-usage-stats
    --node-ip-address="$(echo "$SSH_CONNECTION" | cut -d ' ' -f 3)"

# Ray has no defaults for an external provider. All of worker_ips are used, whatever max_workers says.
available_node_types: {machine: {node_config: {}, resources: {}}}
head_node_type: machine
max_workers: 0
cluster_synced_files: []
head_setup_commands: []
worker_setup_commands: []
