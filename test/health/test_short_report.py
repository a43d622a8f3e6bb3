"""What `gpuenv check` prints."""

from test.support import Like

TWO_GPUS = {"CUDA_VISIBLE_DEVICES": "0,1"}


def test_healthy_gpus_get_a_summary_and_every_check_on_request(node):
    # The others are of this machine's own kernel log and network cards.
    node.configure(skip=["xid", "port-state", "port-errors"])
    short, verbose = (node.run("check", *option, env=TWO_GPUS).stdout for option in ([], ["--verbose"]))
    assert short.splitlines() == [Like("Node ...: 2 GPUs ...--verbose..."), Like("quick checks in ...0 failed...")]
    assert verbose.count("passed   sm-tensor") == 2


def test_checks_that_could_not_run_are_problems_and_one_cause_has_one_line(node):
    node.describe({"nvmlInit": 999})
    result = node.run("check", env=TWO_GPUS)
    assert (result.returncode, result.stdout.startswith("Problems\n")) == (3, True)
    assert (result.stdout.count("nvmlInit") <= 2, "sm-tensor" in result.stdout) == (True, False)
