"""Slurm's GPU numbers lead the gate to the GPUs that `slurmd -G` gives them, on random configs."""

import random
import re
import subprocess

import pytest

from tools.files import write
from tools.simulated_node import uuid

GPUS = 5
MODELS = {"a100": "NVIDIA A100 80GB", "l40s": "NVIDIA L40S"}
SLURM_CONF = """\
ClusterName=x
SlurmctldHost=localhost
GresTypes=gpu
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
"""


class RandomSite:
    """One node's GPUs, and Slurm's files for them."""

    def __init__(self, node, seed):
        self.node = node
        self.draw = random.Random(seed)
        self.minors = self.draw.sample(range(GPUS), GPUS)
        self.types = self.draw.choices(list(MODELS), k=GPUS)
        self.slices = [self.draw.randint(1, 3) if seed % 2 and self.draw.random() < 0.4 else 0 for _ in range(GPUS)]
        self.dev = node.directory / "dev"
        (self.dev / "dri").mkdir(parents=True)
        for name in (
            *(f"{kind}{gpu}" for kind in ("nvidia", "dri/card") for gpu in range(GPUS)),
            *(f"nvidia-cap{n}" for n in range(3 * GPUS)),
        ):
            (self.dev / name).symlink_to("/dev/null")
        machine = {"gpus": GPUS}
        for gpu in range(GPUS):
            machine |= {f"{gpu}.minor": self.minors[gpu], f"{gpu}.name": MODELS[self.types[gpu]]}
            machine |= {f"{gpu}.slices": self.slices[gpu]} if self.slices[gpu] else {}
        node.describe(machine)

    def file(self, gpu):
        return f"{self.dev}/nvidia{self.minors[gpu]}"

    def slice_files(self, gpu):
        return [f"{self.dev}/nvidia-cap{3 * gpu + number}" for number in range(self.slices[gpu])]

    def declare(self, types):
        """Gives n1 these GPUs, in one of the ways that slurm.conf has."""
        order = self.draw.sample(sorted(set(types)), len(set(types)))
        gres = "Gres=" + ",".join(f"gpu:{kind}:{types.count(kind)}" if kind else f"gpu:{len(types)}" for kind in order)
        other = "Gres=gpu:l40s:1,gpu:a100:1"
        nodes = self.draw.choice(
            [
                f"NodeName=DEFAULT {other}\nNodeName=n[1-2] {gres}",
                f"NodeName=DEFAULT {other}\nNodeName=n0\nNodeName=DEFAULT {gres}\nNodeName=DEFAULT CPUs=1\nNodeName=n1",
                f"NodeName=DEFAULT {gres}\nNodeName=n1\nNodeName=DEFAULT {other}\nNodeName=n2",
            ]
        )
        write(self.node.directory / "parts/nodes.conf", nodes + "\n")
        write(self.node.directory / "parts/all.conf", f"Include {self.node.directory}/parts/nodes.conf\n")
        write(self.node.slurm_conf, SLURM_CONF + "Include parts/all.conf\n")

    def list_by_hand(self):
        entries = []
        for gpu in self.draw.sample(range(GPUS), GPUS):
            whole = self.draw.choice(
                [f"File={self.file(gpu)}", f"MultipleFiles={self.dev}/dri/card{gpu},{self.file(gpu)}"]
            )
            entries += [] if self.slices[gpu] else [(self.types[gpu], whole)]
            for cap in self.slice_files(gpu):
                entries.append(("1g.10gb", self.draw.choice([f"File={cap}", f"MultipleFiles={self.file(gpu)},{cap}"])))
        write(self.node.directory / "gres.conf", "".join(f"Name=gpu Type={kind} {files}\n" for kind, files in entries))
        kinds = [kind for kind, _ in self.draw.sample(entries, len(entries) - self.draw.randint(0, 2))]
        self.declare(kinds if self.draw.random() < 0.7 else [""] * len(kinds))

    def detect(self, slices_have_links):
        """slurmd takes fake_gpus.conf in place of NVML. The links are those that its NVML plugin gives."""
        lines, kinds = [], []
        for gpu in range(GPUS):
            model = MODELS[self.types[gpu]].lower().replace(" ", "_")
            kinds += ["1g.10gb"] * self.slices[gpu] or [self.types[gpu]]
            lines += [] if self.slices[gpu] else [f"{model}|1|0|{links(gpu, GPUS)}|{self.file(gpu)}"]
            for number, cap in enumerate(self.slice_files(gpu)):
                own = links(number, self.slices[gpu]) if slices_have_links else "(null)"
                lines.append(f"nvidia_1g.10gb|1|0|{own}|{self.file(gpu)},{cap}|{uuid(gpu, number)}")
        write(self.node.directory / "fake_gpus.conf", "\n".join(lines) + "\n")
        write(self.node.directory / "gres.conf", "# Nothing\n")
        self.declare(kinds if any(self.slices) else self.draw.sample(kinds, self.draw.randint(2, GPUS)))

    def slurms_gpus(self):
        """For each number, the GPU's UUID, or None for a slice."""
        command = ["/usr/sbin/slurmd", "-G", "-N", "n1"]
        printed = subprocess.run(
            command, env={"SLURM_CONF": self.node.slurm_conf}, capture_output=True, text=True
        ).stderr
        listed = re.findall(r"Gres Name=gpu .* File=(\S+)", printed)
        assert listed, printed
        return [None if "-cap" in files else uuid(self.minors.index(int(files[-1]))) for files in listed]

    def gates_gpu(self, number, **variables):
        verdict = self.node.gate("--level", "passive", gpus=str(number), SLURMD_NODENAME="n1", **variables)
        found = verdict.report["gpus"][0]["uuid"] or None
        assert verdict.outcome == (0, "passed" if found else "unchecked")
        return found


def links(own, count):
    return ",".join("-1" if other == own else "0" for other in range(count))


@pytest.mark.parametrize("seed", range(30))
def test_gpus_that_are_listed_by_hand(node, seed):
    site = RandomSite(node, seed)
    site.list_by_hand()
    expected = site.slurms_gpus()
    assert [site.gates_gpu(number) for number in range(len(expected))] == expected


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("release", ["22.05", "23.02"])
def test_gpus_that_are_detected(node, seed, release):
    site = RandomSite(node, seed)
    site.detect(slices_have_links=release == "22.05")
    expected = site.slurms_gpus()
    write(node.directory / "gres.conf", "AutoDetect=nvml\n")
    prolog = {"SLURM_JOB_START_TIME": "1"} if release == "23.02" else {}
    # A slice comes with its UUID, and needs no number. Under 22.05, the gate cannot know which release numbers them.
    may_be_unchecked = [None] if release == "22.05" and any(site.slices) else []
    for number, gpu in enumerate(expected):
        assert gpu is None or site.gates_gpu(number, **prolog) in [gpu, *may_be_unchecked]
