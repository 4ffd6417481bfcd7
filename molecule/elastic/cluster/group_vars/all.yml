cluster_name: elastic
cluster_lab: {only: true}

cluster_clouds:
  sky:
    kind: lab
    host: {cores_per_socket: 8, memory: 16GiB}
    flavours:
      small: {cores: 1}
      large: {cores: 2}
    boot_time: 45s
    answer_time: 6s
    retry_time: 15s
  amazon:
    kind: aws
    region: eu-west-1
    network: research
    boot_time: 120s
    answer_time: 20s
    retry_time: 20s
    orphan_time: 60s

cluster_pools:
  phys: {hardware: {cores_per_socket: 2, memory: 2GiB}}
  near: {cloud: sky, flavour: small, elastic: 4, idle_time: 3s, weight: 1}
  far: {cloud: sky, flavour: small, elastic: 2, idle_time: 3s, weight: 10}
  steady: {cloud: sky, flavour: small, static: 1}
  lent: {cloud: sky, flavour: large, elastic: 1, idle_time: 5s}
  bought:
    cloud: amazon
    elastic: 4
    idle_time: 15s
    market:
      zones: [eu-west-1a, eu-west-1b]
      buy: spot_then_on_demand
      max_share: 1
      # In the lab, each costs $0.02 in zone a and $0.022 in zone b.
      types:
        c5.large: {performance: 1.5, on_demand: 0.096}
        m5.large: {performance: 1, on_demand: 0.107}
        r5.large: {on_demand: 0.141}
      data:
        role: arn:aws:iam::123456789012:role/tigon-data
        source: s3://survey/sky
        results: s3://survey/results
        max_results: 2MiB

cluster_partitions:
  cloud: {pools: [near, far], default: true}
  near: {pools: [near]}
  steady: {pools: [steady]}
  mixed: {pools: [phys, near]}
  all: {pools: [phys, lent, bought], default_time: 10m}
  spill: {pools: [phys, bought], default_time: 10m}
  bought: {pools: [bought], default_time: 10m}

cluster_budget:
  per_month: 100
  own_core_hour: 0.009
  accounts:
    thrifty: {per_month: 0.25}
    slow: {per_hour: 0.03}

cluster_users:
  researcher: {uid: 2001, accounts: [general, thrifty, slow]}
  outsider: {uid: 2002}

cluster_slurm:
  SchedulerParameters: bf_interval=2
