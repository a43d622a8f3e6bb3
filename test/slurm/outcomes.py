"""What the tests of outcomes share: records of their own, and a Slurm that has forgotten a job."""

import json
import os

from tools.cluster import wait_until
from tools.files import write

OOM = "echo 'RuntimeError: CUDA out of memory.'; exit 1"
BUG = "python3 -c '1 / 0'"


def own_store(cluster, scratch, monkeypatch):
    monkeypatch.setitem(cluster.environment, "HOME", str(scratch))
    monkeypatch.setitem(cluster.environment, "XDG_STATE_HOME", str(scratch / "state"))
    return scratch / "state/gpuenv/jobs"


def ran(cluster, script, *options):
    job = cluster.submit(script, *options)
    cluster.finish(job)
    return job


def report(cluster, *words, env=None):
    result = cluster.cli(*words, "--json", env=env)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def ended_record(store, job):
    [file] = store.glob(f"{job}@*.json")
    wait_until(lambda: json.loads(file.read_text())["end"]["time"], f"the end in the record of job {job}")
    return file


def edit_record(store, job, **fields):
    file = ended_record(store, job)
    record = json.loads(file.read_text()) | fields
    file.write_text(json.dumps(record))
    return record


def with_commands(cluster, **scripts):
    """Variables under which these of Slurm's commands are replaced."""
    directory = cluster.root / f"commands-{os.urandom(4).hex()}"
    for name, script in scripts.items():
        write(directory / name, script if script.startswith("#!") else f"#!/bin/sh\n{script}\n", executable=True)
    return {"PATH": f"{directory}:/usr/bin:/bin"}


def forgotten(cluster, **more):
    """As five minutes later. slurmctld looks for jobs to forget only once a minute, whatever MinJobAge is."""
    script = 'case "$*" in *job*) echo "error: Invalid job id specified" >&2; exit 1 ;; esac'
    return with_commands(cluster, squeue=script, scontrol=script, **more)


def accounting(*jobs):
    """An sacct as in 22.05 that knows these jobs. It ignores SLURM_CLUSTERS, and escapes nothing."""
    return f"""#!/usr/bin/python3
import sys
options = dict((word + "=").split("=")[:2] for word in sys.argv[1:])
fields, delimiter = options["--format"].split(","), options["--delimiter"]
if "StdOut" in fields:
    sys.exit('sacct: error: Invalid field requested: "StdOut"')
for job in {jobs!r}:
    is_wanted = job["JobID"].split("_")[0] in options.get("--jobs", job["JobID"].split("_")[0]).split(",")
    if is_wanted and job.get("Cluster", "gpuenv") == options.get("--clusters", "gpuenv"):
        print(delimiter.join(str(job.get(field, "")) for field in fields) + delimiter * ("--parsable" in options))
"""
