"""The site's NCCL in a job of several processes and nodes."""

from test.support import PRINT_MAPS, mapped, output, truncated
from tools.files import write
from tools.tiny_libraries import OLD_NCCL, nccl

WORKERS = f"""
import multiprocessing, sys
def work(barrier):
    import torch
    sys.stdout.reconfigure(line_buffering=True)
    barrier.wait()
    {PRINT_MAPS}
if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(3)
    workers = [context.Process(target=work, args=[barrier]) for _ in range(3)]
    [worker.start() for worker in workers]
    [worker.join() for worker in workers]
"""


def test_a_python_chosen_by_the_script_and_its_workers_get_it_and_a_refusal_comes_once(cluster, env, scratch):
    env.add_torch()
    sites = {"new": nccl(scratch / "new"), "old": nccl(scratch / "old", defines=OLD_NCCL)}
    cluster.configure({"profiles": {name: {"nccl": file} for name, file in sites.items()}})
    script = f". {env.prefix}/bin/activate; python {write(scratch / 'workers.py', WORKERS)}"
    assert mapped(output(cluster.run("srun", "--gpuenv=new", "bash", "-c", script)), "libnccl") == [sites["new"]] * 3
    refused = cluster.run("srun", "--gpuenv=old", "-N2", "-n4", "bash", "-c", script)
    assert (refused.returncode, refused.stderr.count("gpuenv: keeping")) == (0, 1)


def test_a_default_profile_keeps_the_wheels_copy_without_a_word_unless_the_sites_is_broken(cluster, env, scratch):
    env.add_torch()
    site = nccl(scratch / "site", defines=OLD_NCCL)
    cluster.configure({"profiles": {"p": {"nccl": site}}, "partitions": [{"match": "gpu", "default": "p"}]})
    command = ["srun", "-p", "gpu", "-N2", "-n4", env.python, "-c", "import torch"]
    quiet = cluster.run(*command)
    assert (quiet.returncode, quiet.stderr) == (0, "")
    truncated(site)
    assert cluster.run(*command).stderr.count("is broken on this node") == 2
