#!/bin/sh
# With cloud-init's own Python, which every guest therefore has. Its failure ends the boot at once.
# The job goes before the guest's daemons, which all wake when a clone gets its name, clock and mounts.
python=$(command -v python3 || command -v /usr/libexec/platform-python)
start="$python -I /run/tigon-agent.zip >/dev/ttyS0 2>&1; echo o >/proc/sysrq-trigger"
unit="systemd-run --unit=tigon-agent --property=TasksMax=infinity"
$unit --slice=-.slice --property=CPUWeight=1000 --property=OOMPolicy=continue sh -c "$start" ||
    $unit sh -c "$start" || setsid sh -c "$start" &
