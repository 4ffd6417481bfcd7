operations_packages: [openssh-client]
operations_metrics_packages: [python3-prometheus-client]
