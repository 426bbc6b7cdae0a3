"""Runs the programs that are named in one job, since starting ranks is what takes time."""

import runpy
import sys
from pathlib import Path

for name in sys.argv[1:]:
    runpy.run_path(str(Path(__file__).with_name(f"{name}.py")))
    print(name)
