"""n1 of a real Slurm, with a kernel log, a boot and GPUs that a test controls."""

from test.health.kernel_log import log_xid
from test.health.lone_node import LoneNode, Verdict
from tools.files import write

# Of the kernels, only the one that finds a wrong answer runs.
SKIPPED = """sm-integer sm-fp64 sm-shared sm-tensor sm-speed memory memory-bandwidth stress host-link peer nccl
    sm-math sm-exchange sm-registers cache port-state port-errors"""
WRONG_ANSWER = {"1.bad_part": "fp32", "1.bad_sm": 1}


class WatchedNode(LoneNode):
    def __init__(self, cluster, directory):
        super().__init__(cluster, directory)
        self.cluster = cluster
        self.slurm_conf = cluster.root / "slurm.conf"
        self.dev = self.replace_directory("/dev")
        write(self.dev / "null", "")
        self.reboot()
        # The gate asks slurmctld whether its job shares a GPU.
        self.job = cluster.submit("true", "--hold", "--gres=gpu:1")

    def configure(self, partitions=(), **gate):
        super().configure(partitions, **{"skip": SKIPPED.split(), "deep_s": 0.1} | gate)

    def describe(self, settings):
        super().describe({"sms": 2} | settings)

    def reboot(self):
        super().reboot()
        write(self.dev / "kmsg", "6,0,1,-;booted\n")

    def xid(self, gpu=1, text="119, Timeout waiting for RPC from GSP"):
        log_xid(self.dev, text, bus=f"{gpu + 1}a")

    def as_slurmd(self, *arguments):
        return self.run(*arguments, env={"SLURMD_NODENAME": "n1", "SLURM_CONF": str(self.slurm_conf)})

    def health_check(self, *options):
        return Verdict(self.as_slurmd("gate", "--json", *options))

    def prolog(self, gpus="1", **variables):
        return self.gate(gpus=gpus, SLURMD_NODENAME="n1", SLURM_JOB_ID=self.job, **variables)

    def set_state(self, state, reason=None, name="n1"):
        self.cluster.admin(
            "scontrol", "update", f"NodeName={name}", f"State={state}", *([f"Reason={reason}"] if reason else [])
        )

    @property
    def reason(self):
        return self.cluster.drain_reason("n1")
