prometheus_packages: [prometheus, promtool]
