"""Calls to vl-convert, which holds Vega-Lite and a JavaScript engine.

They run in a process of their own, as that engine aborts under a limit on address space
(ulimit -v). A run's tables and a notebook's kernel then outlive it.
"""

import json
import subprocess
import sys
from functools import cache
from typing import Any

from fastevals.output.charts import Spec

FAILED = (
    "The charts are missing, as their library could not start. A limit such as ulimit -v does that."
)

_PROGRAM = """
import base64, json, sys, vl_convert
function = getattr(vl_convert, sys.argv[1])
results = [function(**arguments) for arguments in json.load(sys.stdin)]
json.dump(results, sys.stdout, default=lambda data: base64.b64encode(data).decode())
"""


@cache
def script() -> str | None:
    """Return Vega, Vega-Lite and Vega-Embed as one script, built from the library's own copies."""
    return next(iter(_call("javascript_bundle", [{}])), None)


def pictures(specs: list[Spec], kind: str = "svg", **settings: Any) -> list[str]:
    """Return each chart as SVG, or as PNG or PDF in Base64, or else none at all."""
    calls = [{"vl_spec": spec, "allowed_base_urls": [], **settings} for spec in specs]
    return _call(f"vegalite_to_{kind}", calls) if specs else []


def _call(function: str, calls: list[dict[str, Any]]) -> list[str]:
    command = [sys.executable, "-P", "-c", _PROGRAM, function]
    done = subprocess.run(command, input=json.dumps(calls), capture_output=True, text=True)
    if done.returncode < 0:  # ended by a signal
        return []
    if done.returncode:
        raise RuntimeError(done.stderr)
    results: list[str] = json.loads(done.stdout)
    return results
