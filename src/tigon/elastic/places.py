"""Where the controller keeps what cloud nodes need."""

from pathlib import Path

SETTINGS = Path("/etc/tigon/cloud")  # written by a run: plan.json, clouds/NAME.json and kits/POOL.json
STATE = Path("/var/lib/tigon-cloud")
RUN = Path("/run/tigon-cloud")
JOIN_PORT = 6821
