"""Runs each bench_*.py in turn. Timings are valid only on an otherwise idle machine."""

import subprocess
import sys
from pathlib import Path

for script in sorted(Path(__file__).parent.glob("bench_*.py")):
    subprocess.run([sys.executable, script], check=True)
