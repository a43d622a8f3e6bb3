"""Checks this job's GPUs before it starts work, with nothing but ctypes."""

import ctypes
import json
import sys

gpuenv = ctypes.CDLL("libgpuenv.so.1")
gpuenv.gpuenv_check_new.restype = ctypes.c_void_p
gpuenv.gpuenv_check_report.restype = ctypes.c_char_p
gpuenv.gpuenv_check_error.restype = ctypes.c_char_p

check = ctypes.c_void_p(gpuenv.gpuenv_check_new())
gpuenv.gpuenv_check_set(check, b"level", b"quick")
status = gpuenv.gpuenv_check_run(check)
text, error = gpuenv.gpuenv_check_report(check, b"json"), gpuenv.gpuenv_check_error(check)
gpuenv.gpuenv_check_free(check)
if text is None:
    sys.exit(error.decode())

report = json.loads(text)
for result in report["checks"]:
    if result["status"] == "failed":
        print(f"GPU {result['gpu']} failed {result['id']}: {result['message']}")
print(f"Verdict: {report['verdict']}")
sys.exit(status)
