"""A private Slurm on loopback, with gpuenv installed. It shares no file, port or key with a system Slurm."""

import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tools.files import write
from tools.installation import Installation

NODES = ("n1", "n2")
FREEZER = Path("/sys/fs/cgroup/freezer")
# Slurm wants a character device for each GPU, and never opens it.
GPU_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random")
# Below the ports that the kernel hands out, one of which any connection could take before a daemon listens on it.
PORT_BLOCKS = range(10000, 16400, 32)
port_claims: list[socket.socket] = []

# The GPU kit fills this in too.
SLURM_CONF = """\
ClusterName=gpuenv
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={admin}
SlurmdUser={admin}
AuthInfo=socket={root}/munge.sock
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool/%n
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd-%n.pid
SlurmctldLogFile={root}/log/slurmctld.log
SlurmdLogFile={root}/log/slurmd-%n.log
PlugStackConfig={root}/plugstack.conf
ProctrackType=proctrack/{tracking}
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1,nohold_on_prolog_fail
ReturnToService=2
KillWait=2
{nodes}
PartitionName=DEFAULT Nodes=ALL State=UP
PartitionName=plain Default=YES
"""
# Spelled in an unusual way that Slurm takes, so that the gate is seen to read it as Slurm does.
GRES_TYPES = "GresTypes = gpu,\\\nshard\n"
NODE_LINE = "NodeName={} NodeAddr=127.0.0.1 Port={} CPUs=32 Gres=gpu:4,shard:8"
USUAL_GRES = NODE_LINE.split()[-1]
# srun says these only if slurmctld has yet to hear that the last job or step has ended, as on a busy machine.
WAITING = re.compile(
    r"^srun: (Job \d+ step creation \w+ disabled, retrying .*|Step created for .*"
    r"|job \d+ queued and waiting for resources|job \d+ has been allocated resources)\n",
    re.MULTILINE,
)


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        if waited > seconds:
            raise TimeoutError(f"waited {seconds} s for {what}")
        # Most conditions start one of Slurm's commands, which takes the processor from what is waited for.
        time.sleep(min(0.05 + waited / 3, 0.5))


def free_ports(count: int) -> list[int]:
    """The first ports of a block that is this process's until it ends. It claims a block by listening on its last."""
    assert count < PORT_BLOCKS.step
    for first in PORT_BLOCKS:
        *ports, last = range(first, first + PORT_BLOCKS.step)
        with suppress(OSError):
            claim = socket.create_server(("127.0.0.1", last))
            port_claims.append(claim)
            for port in ports:
                socket.create_server(("127.0.0.1", port)).close()
            return ports[:count]
    raise RuntimeError(f"no ports are free from {PORT_BLOCKS.start} to {PORT_BLOCKS.stop}")


def gres_line(node: str, words: str, root: Path) -> str:
    """The line of gres.conf for a node with these words in slurm.conf."""
    gpus = re.search(r"Gres=gpu:(?:(\w+):)?(\d)", words)
    if not gpus:
        return ""
    kind = f"Type={gpus[1]} " if gpus[1] else ""
    return f"NodeName={node} Name=gpu {kind}File={root}/dev/nvidia[0-{int(gpus[2]) - 1}]\n"


@dataclass
class BatchResult:
    state: str
    output: str


class Cluster(Installation):
    def __init__(
        self,
        root: Path,
        partitions: Sequence[str],
        gate: bool,
        settings: str,
        nodes: Sequence[str] | Mapping[str, str],
        cgroups: bool,
        installed: Path | None,
    ) -> None:
        super().__init__(root, installed)
        self.nodes = list(nodes)
        self.daemons: list[subprocess.Popen[bytes]] = []
        for directory in ("state", "log", *(f"spool/{node}" for node in nodes)):
            (root / directory).mkdir(parents=True)
        admin = pwd.getpwuid(os.getuid()).pw_name
        port, *node_ports = free_ports(1 + len(nodes))
        self.controller = f"127.0.0.1:{port}"
        own = dict(nodes) if isinstance(nodes, Mapping) else dict.fromkeys(nodes, USUAL_GRES)
        lines = GRES_TYPES + "\n".join(
            NODE_LINE.format(name, node_port).replace(USUAL_GRES, own[name])
            for name, node_port in zip(own, node_ports, strict=True)
        )
        host = socket.gethostname().split(".")[0]
        tracking = "cgroup" if cgroups else "linuxproc"
        conf = SLURM_CONF.format(host=host, port=port, nodes=lines, admin=admin, root=root, tracking=tracking)
        conf += "".join(f"PartitionName={partition}\n" for partition in partitions) + settings
        # The clusters on one machine share its ports, and `gpuenv check` chooses its own by the job's id.
        conf += f"FirstJobId={port * 100}\n"
        if gate:
            # All nodes are this machine, so each has a config of its own that leads to its simulated GPUs.
            command = f'{self.prefix}/libexec/gpuenv/prolog --config "{root}/$SLURMD_NODENAME/gpuenv.json"'
            prolog = write(root / "prolog", f"#!/bin/sh\nexec {command}\n", executable=True)
            conf += f"Prolog={prolog}\nPrologFlags=Alloc\n"
        write(root / "slurm.conf", conf)
        no_cgroups = "" if slurm_release() < (24, 5) else "CgroupPlugin=disabled\n"
        write(root / "cgroup.conf", "CgroupPlugin=cgroup/v1\n" if cgroups else no_cgroups)
        (root / "dev").mkdir()
        for index, device in enumerate(GPU_DEVICES):
            (root / f"dev/nvidia{index}").symlink_to(device)
        gres = f"Name=gpu File={root}/dev/nvidia[0-3]\nName=shard Count=8\n"
        if isinstance(nodes, Mapping):
            gres = "".join(gres_line(name, words, root) for name, words in own.items())
        write(root / "gres.conf", gres)
        self.plug_in("required")

    def plug_in(self, requirement: str | None, prefix: Path | None = None) -> None:
        """Clients and each new step read plugstack.conf, so this takes effect at once."""
        line = f"{requirement} {prefix or self.prefix}/lib/gpuenv/spank_gpuenv.so config={self.config}\n"
        write(self.root / "plugstack.conf", line if requirement else "")

    def start(
        self, wrappers: Mapping[str, Sequence[str]], before_slurm: Callable[["Cluster"], None] | None = None
    ) -> None:
        if socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
            raise RuntimeError("the host's name is not 127.0.0.1, so Slurm would listen on a network; use ./run")
        key = self.root / "munge.key"
        key.touch(mode=0o600)
        key.write_bytes(os.urandom(128))
        files = {"key-file": key.name, "socket": "munge.sock", "pid-file": "munge.pid", "seed-file": "munge.seed"}
        self.start_daemon("munged", "-F", "--force", *(f"--{name}={self.root / path}" for name, path in files.items()))
        wait_until((self.root / "munge.sock").exists, "munged")
        if before_slurm:
            before_slurm(self)
        self.start_daemon("slurmctld", "-D")
        for node in self.nodes:
            self.start_daemon("slurmd", "-D", "-N", node, wrapper=wrappers.get(node, ()))
        self.wait_for_idle()

    def start_daemon(self, *command: str, wrapper: Sequence[str] = ()) -> None:
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF": self.environment["SLURM_CONF"]}
        with (self.root / "log" / f"{command[0]}.out").open("ab") as log:
            # Out of the terminal's reach, so that Ctrl-C leaves them running for an orderly stop; and killed if this
            # process is.
            self.daemons.append(
                subprocess.Popen(
                    ["setpriv", "--pdeathsig=KILL", *wrapper, *command],
                    env=environment,
                    cwd=self.root,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )

    def stop(self) -> None:
        try:
            if len(self.daemons) >= 2 + len(self.nodes):
                self.cancel_all()  # slurmstepd would outlive slurmd.
        finally:
            for daemon in reversed(self.daemons):
                daemon.kill()
                daemon.wait()

    def run(
        self, *command: str | Path, env: Mapping[str, object] | None = None, timeout: float = 120
    ) -> subprocess.CompletedProcess[str]:
        result = super().run(*command, env=env, timeout=timeout)
        result.stdout, result.stderr = WAITING.sub("", result.stdout), WAITING.sub("", result.stderr)
        return result

    def admin(self, *command: str) -> str:
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False).stdout

    def node_states(self) -> dict[str, str]:
        return dict(line.split() for line in self.admin("sinfo", "-hN", "-p", "plain", "-o", "%N %t").splitlines())

    def drain_reason(self, node: str) -> str:
        return self.admin("sinfo", "-hN", "-p", "plain", "-n", node, "-o", "%E").strip()

    def wait_for_idle(self) -> None:
        wait_until(lambda: self.node_states() == dict.fromkeys(self.nodes, "idle"), "the nodes to be idle")

    def cancel_all(self) -> None:
        if jobs := self.admin("squeue", "-ho", "%A").split():
            self.admin("scancel", *jobs)
            wait_until(lambda: not self.admin("squeue", "-ho", "%A"), "the jobs to end")

    def resume(self) -> None:
        for node, state in self.node_states().items():
            if state.startswith("dr"):
                self.admin("scontrol", "update", f"NodeName={node}", "State=RESUME")
        self.wait_for_idle()

    def put_in_service(self) -> dict[str, str]:
        """After the jobs have ended. Returns the states that they left the nodes in."""
        states: dict[str, str] = {}

        def have_settled() -> bool:
            states.update(now := self.node_states())
            return bool(now) and set(now.values()) <= {"idle", "drain"}

        wait_until(have_settled, "the nodes to settle")
        if "drain" in states.values():
            self.resume()
        return states

    def submit(self, script: str, *options: str, env: Mapping[str, object] | None = None) -> str:
        with tempfile.NamedTemporaryFile("w", dir=self.root, suffix=".sh") as file:
            write(Path(file.name), script if script.startswith("#!") else f"#!/bin/bash\n{script}")
            submitted = self.run("sbatch", "--parsable", *options, file.name, env=env)
        if submitted.returncode != 0:
            raise RuntimeError(submitted.stderr)
        return submitted.stdout.strip()

    def wait_for_running(self, job: str) -> None:
        wait_until(lambda: self.admin("squeue", "-hj", job, "-o", "%T").strip() == "RUNNING", f"job {job} to start")

    def finish(self, job: str) -> BatchResult:
        wait_until(lambda: not self.admin("squeue", "-hj", job), f"job {job}", 180)
        states = set(self.admin("squeue", "-hj", job, "-t", "all", "-o", "%T").split())
        logs = sorted([*self.home.glob(f"slurm-{job}.out"), *self.home.glob(f"slurm-{job}_*.out")])
        return BatchResult(",".join(sorted(states)), WAITING.sub("", "".join(log.read_text() for log in logs)))

    def finish_requeued(self, job: str) -> BatchResult:
        """Slurm lets a requeued job wait for two minutes, which this cuts short."""
        wait_until(lambda: self.admin("squeue", "-hj", job, "-o", "%T").strip() == "PENDING", f"job {job} to requeue")
        self.admin("scontrol", "update", f"JobId={job}", "StartTime=now")
        return self.finish(job)

    def batch(self, script: str, *options: str, env: Mapping[str, object] | None = None) -> BatchResult:
        return self.finish(self.submit(script, *options, env=env))


def slurm_release() -> tuple[int, ...]:
    version = subprocess.run(["slurmd", "-V"], capture_output=True, text=True, check=True).stdout.split()[-1]
    return tuple(int(part) for part in version.split(".")[:2])


@contextmanager
def running_cluster(
    partitions: Sequence[str] = (),
    gate: bool = False,
    settings: str = "",
    wrappers: Mapping[str, Sequence[str]] | None = None,
    nodes: Sequence[str] | Mapping[str, str] = NODES,
    cgroups: bool = False,
    installed: Path | None = None,
    before_slurm: Callable[[Cluster], None] | None = None,
) -> Iterator[Cluster]:
    """Each of `partitions` is a name, with any further words for its line. `settings` is more lines of slurm.conf.
    `wrappers` has, for a node, the command that starts its slurmd in the cluster's directory. `nodes` may
    give each node its own words in slurm.conf, such as "Gres=gpu:v100:2 Feature=old". `cgroups` needs
    FREEZER to be writable. `installed` is as for `Installation`. `before_slurm` is called once munged runs."""
    # Always in /tmp: the job's user must reach it, and a socket's path must be short.
    root = Path(tempfile.mkdtemp(prefix="gpuenv-", dir="/tmp"))
    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, root, ignore_errors=True)
        if cgroups:
            cleanup.callback(lambda: subprocess.run(["rmdir", *(FREEZER / f"slurm_{n}" for n in nodes)], check=False))
        cluster = Cluster(root, partitions, gate, settings, nodes, cgroups, installed)
        cleanup.callback(cluster.stop)
        try:
            cluster.start(wrappers or {}, before_slurm)
        except TimeoutError as error:
            logs = "".join(log.read_text()[-2000:] for log in sorted((root / "log").glob("*.out")))
            raise RuntimeError(f"the cluster did not start:\n{logs}") from error
        yield cluster
