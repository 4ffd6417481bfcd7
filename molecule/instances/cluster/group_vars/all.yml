cluster_name: instances

cluster_lab: {only: true, virtual_instances: true}

cluster_clouds:
  amazon: {kind: aws, region: eu-west-1, network: research, boot_time: 20m, answer_time: 2m, retry_time: 10s}
  google:
    kind: gce
    region: europe-west4
    network: research
    bucket: images
    boot_time: 20m
    answer_time: 2m
    retry_time: 10s

cluster_pools:
  aws:
    cloud: amazon
    elastic: 1
    market:
      types:
        c5.large: {performance: 1, on_demand: 0.096}
  gce:
    cloud: google
    elastic: 1
    market:
      types:
        e2-standard-2: {performance: 1, on_demand: 0.074, spot: 0.03}

cluster_partitions:
  aws: {pools: [aws], default_time: 30m}
  gce: {pools: [gce], default_time: 30m}

cluster_budget: {per_month: 100}

# A container cannot serve NFS, so each node has its own /home.
cluster_filesystems: {}

cluster_users:
  researcher: {uid: 2001}
