"""Molecule's `create`: starts the hosts of the scenario in the given folder."""

import sys
from pathlib import Path

from . import states
from .lab import Lab

scenario = Path(sys.argv[1])
states.begin(Lab(scenario), states.State.of(scenario))
