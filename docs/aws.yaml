# A small head, and spot GPU workers that start when a study needs them. See clusters.md.
# NOT RUN: this file has been checked against Ray's schema, and never against AWS. It will cost money.
#
#     ray up docs/aws.yaml                                  (from the root of the checkout)
#     python -m study.grid e1 --cluster docs/aws.yaml
#     ray down docs/aws.yaml
cluster_name: boundlab-aws
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it only drives, and holds the stages until they are fetched
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image ami-REPLACE-ME  # Ubuntu with NVIDIA's driver, and your Python version with its venv module
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

file_mounts:
  ~/.boundlab/source/boundlab: boundlab
  ~/.boundlab/source/bounds: bounds
  ~/.boundlab/source/dashboards: dashboards
  ~/.boundlab/source/models: models
  ~/.boundlab/source/study: study
  ~/.boundlab/source/pyproject.toml: pyproject.toml
  ~/.boundlab/source/constraints.txt: constraints.txt
  ~/.boundlab/source/README.md: README.md
  ~/.boundlab/source/LICENSE: LICENSE
rsync_exclude: [__pycache__]

setup_commands:
  - python3 -I ~/.boundlab/source/study/cluster/install.py
head_setup_commands:
  - ~/.boundlab/python -m pip install --quiet boto3

head_start_ray_commands:
  - ~/.boundlab/bin/ray stop
  - >-
    ~/.boundlab/bin/ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --disable-usage-stats --include-dashboard=false

worker_start_ray_commands:
  - ~/.boundlab/bin/ray stop
  - ~/.boundlab/bin/ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats
