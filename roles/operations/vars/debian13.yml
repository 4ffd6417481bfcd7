operations_packages: [python3-hostlist, openssh-client]
operations_metrics_packages: [python3-prometheus-client]
