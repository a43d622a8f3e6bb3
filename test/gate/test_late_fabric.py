"""What Slurm and a job's owner see of a fabric that is still starting."""

from test.gate.watched_node import WatchedNode
from test.support import Like
from tools.files import write


def test_at_slurms_limit_the_node_stays_in_service_and_the_job_is_told(gated, tmp_path):
    node = WatchedNode(gated, tmp_path)
    node.slurm_conf = write(tmp_path / "slurm.conf", f"{node.slurm_conf.read_text()}PrologEpilogTimeout=30\n")
    write(tmp_path / "gres.conf", (gated.root / "gres.conf").read_text())
    write(node.replace_directory("/run") / "nvidia-fabricmanager/nv-fabricmanager.pid", "1\n")
    node.configure(level="passive", timeout_s=10)
    node.describe({"fabric_state": 2})
    assert (node.prolog().outcome, node.reason) == ((0, "failed"), "none")
    assert gated.admin("squeue", "-hj", node.job, "-o", "%k") == Like("gpuenv: n1: ...fabric...still runs...")
    node.describe({})
    assert node.prolog().outcome == (0, "passed")
