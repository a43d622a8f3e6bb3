"""Stage 6: `srun --gpuenv` behind the real prolog, with this machine's torch under the preload library."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path
from typing import Iterator

from .. import private_slurm
from ..commands import GPUENV, KIT, Result
from ..findings import Failure, Finding, Skip, Status, problems_in, status_of
from ..stage import Context


def site_nccl(context: Context) -> Path | None:
    """A copy of torch's own is compatible for certain, so the preload library has to choose it."""
    own = context.machine.torch and context.machine.torch.nccl
    if not own or os.statvfs(context.scratch).f_flag & os.ST_NOEXEC:
        return context.machine.nccl
    (context.scratch / "site-nccl").mkdir()
    return Path(shutil.copy(own, context.scratch / "site-nccl"))


def srun(context: Context, name: str, *command: object) -> Result:
    environment = {**context.machine.environment(with_nccl=False), "SLURM_CONF": str(context.scratch / "slurm.conf")}
    environment["XDG_STATE_HOME"] = str(context.scratch)  # The job's record would go among the user's own.
    # Slurm calls its one GPU 0, and has no cgroup to make that true.
    pinned = ["/usr/bin/env", f"CUDA_VISIBLE_DEVICES={context.machine.gpus[0].uuid}", "GPUENV_DEBUG=1", *command]
    options = ["--gpuenv=kit", "--gres=gpu:1", f"--chdir={context.scratch}"]
    return context.commands.run(name, [private_slurm.SLURM / "bin/srun", *options, *pinned], environment)


def judge_prolog(context: Context) -> Iterator[Finding]:
    report = json.loads(context.commands.read("prolog-1.json"))
    if [gpu["uuid"] for gpu in report["gpus"]] != [context.machine.gpus[0].uuid]:
        yield Finding(Status.FAILED, "the prolog did not check the job's GPU")
    yield Finding(status_of(report), f"prolog: {report['verdict']}, with {report['seconds']:.2f} s of checks")
    yield from problems_in([report])


def judge_libraries(files: list[str], nccl: Path | None, must_be_used: bool) -> Finding:
    loaded = [Path(file) for file in files if Path(file).name.startswith("libnccl.so")]
    if not nccl or not loaded:
        return Finding(Status.SKIPPED, "shadowing: " + ("torch loads no libnccl" if nccl else "there is no NCCL"))
    if not any(file.endswith("/libgpuenv_shadow.so") for file in files):
        return Finding(Status.FAILED, "shadowing: the job does not have the preload library")
    if loaded == [nccl.resolve()]:
        return Finding(Status.PASSED, "shadowing: torch has loaded the profile's NCCL, and no other")
    status = Status.FAILED if must_be_used or len(loaded) > 1 else Status.SKIPPED
    return Finding(status, "shadowing: torch has loaded " + " and ".join(map(str, loaded)))


def run_torch(context: Context, nccl: Path | None) -> Iterator[Finding]:
    if not context.machine.torch:
        raise Skip("torch: no Python with torch was found; name one with --python")
    result = srun(context, "torch", context.machine.torch.python, KIT / "kit/with_torch/job.py")
    if (context.scratch / "maps").exists():
        files = (context.scratch / "maps").read_text().splitlines()
        yield judge_libraries(files, nccl, must_be_used=nccl != context.machine.nccl)
    if result.status != 0:
        # The last line is srun's own.
        said = [line for line in result.errors.splitlines() if not line.startswith("srun:")][-1:]
        raise (Skip if result.status == 3 else Failure)(": ".join([f"torch ended with status {result.status}", *said]))
    yield Finding(Status.PASSED, f"{result.output.splitlines()[-1]}, in {result.seconds:.1f} s")


def run(context: Context) -> Iterator[Finding]:
    nccl = site_nccl(context)
    profile = {"nccl": str(nccl)} if nccl else {}
    config = context.machine.write_config(context.scratch, {}, profiles={"kit": profile})
    private_slurm.configure(context.scratch, context.commands.directory, config, context.machine.gpus[0].minor)
    private_slurm.start(context.commands, context.scratch)
    result = srun(context, "srun", GPUENV, "--config", config, "status")
    if (context.commands.directory / "prolog-1.json").exists():
        yield from judge_prolog(context)
    elif result.status == 0:
        raise Failure("the job ran without the prolog")
    if result.status != 0:
        raise Failure(result.describe_end())
    yield Finding(Status.PASSED, f"srun --gpuenv, in {result.seconds:.1f} s: {result.output.splitlines()[-1]}")
    yield from run_torch(context, nccl)
