"""Checks this job's GPUs before it starts work.  PYTHONPATH=$(pkg-config --variable=pythondir gpuenv)"""

import sys

import gpuenv

report = gpuenv.check(level="quick")
for result in report.results:
    if result.status == "failed":
        print(f"GPU {result.gpu} failed {result.id}: {result.message}")
print(f"Verdict: {report.verdict}")
sys.exit({"passed": 0, "failed": 1, "unchecked": 3}[report.verdict])
