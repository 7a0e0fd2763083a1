"""Run Python in a process of its own, and record its whole wall time, CPU time and peak memory.

python -m benchmarks.process OUT.json -m spacy train ...
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS"], "1")


def run_python(*arguments, stdout=subprocess.DEVNULL, env=None, python=sys.executable):
    command = [python, *map(str, arguments)]
    started = time.perf_counter()
    child = subprocess.Popen(
        command, stdout=stdout, env={**os.environ, **ONE_THREAD, **(env or {})}
    )
    if hasattr(os, "wait4"):
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        cpu_seconds = usage.ru_utime + usage.ru_stime
    else:
        child.wait()
        peak = cpu_seconds = None
    if child.returncode:
        raise SystemExit(f"Failed: {' '.join(command)}")
    return {"seconds": time.perf_counter() - started, "cpu_seconds": cpu_seconds, "peak_mb": peak}


def write_json(path, value):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(value, indent=1))


def read_json(path):
    return json.loads(Path(path).read_text())


if __name__ == "__main__":
    write_json(sys.argv[1], run_python(*sys.argv[2:], stdout=None))
