"""Runs a command, and writes its seconds and peak megabytes to a file.

A child inherits its parent's peak memory, so the parent must be as small as this.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

start = time.perf_counter()
code = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (
    1 if sys.platform == "darwin" else 1024
)
Path(sys.argv[1]).write_text(f"{seconds} {peak / 1e6}")
sys.exit(code)
