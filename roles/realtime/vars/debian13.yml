realtime_packages: [python3-numpy]
