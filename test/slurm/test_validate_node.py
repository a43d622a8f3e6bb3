"""`gpuenv validate --node`."""

import json
import os
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

from test.support import Like, output
from tools.cluster import slurm_release
from tools.files import write
from tools.installation import Installation
from tools.net_plugin import net_plugin
from tools.simulated_node import SimulatedNode
from tools.tiny_libraries import library

HEALTH_CHECK = "HealthCheckProgram=/bin/true\nHealthCheckInterval=300"


@pytest.fixture
def validate_node(cluster):
    """Validates against a copy of the cluster's slurm.conf with these lines at its end."""
    if Path("/").stat().st_uid != 0:
        pytest.skip("in this user namespace, root's files seem to belong to another user")
    sound = f"Prolog={cluster.prefix}/libexec/gpuenv/prolog\nPrologFlags=Contain\n"

    def run(lines=sound, *options):
        conf = write(cluster.root / "copy.conf", (cluster.root / "slurm.conf").read_text() + lines)
        result = cluster.cli(
            "validate", "--node", "--json", *options, env={"SLURM_CONF": conf, "SLURMD_NODENAME": "n1"}
        )
        report = json.loads(result.stdout)
        assert result.returncode == (1 if report["problems"] else 0)
        return report

    cluster.plug_in("required")
    return run


def test_a_node_that_is_set_up_has_no_problem(cluster, validate_node, cu124):
    cluster.configure({"profiles": {"p": {"cuda": cu124}, "own": {"python": "/scratch/${USER}/env"}}})
    report = validate_node()
    assert report["problems"] == []
    assert [line for line in report["warnings"] if "no Python environment at /scratch/" in line]


def test_every_problem_of_a_node_comes_in_one_run(cluster, validate_node):
    partitions = [{"match": "gpu", "profiles": {"fine": {"nccl": "/absent/nccl"}}}]
    cluster.configure({"profiles": {"fine": {}, "p": {"cuda": "/absent/cuda"}}, "partitions": partitions})
    cluster.plug_in(None)
    problems = "\n".join(validate_node("")["problems"])
    for words in [
        "/absent/cuda",
        "/absent/nccl",
        "the plugin is not listed",
        "no prolog runs the gate",
        "Alloc is missing from PrologFlags",
    ]:
        assert problems.count(words) == 1
    assert f"{cluster.config}:4: profiles.p" in problems


def test_a_plugin_for_another_slurm_or_another_config_is_found(cluster, validate_node):
    plugin = (cluster.prefix / "lib/gpuenv/spank_gpuenv.so").read_bytes()
    version = [
        int(part) for part in output(cluster.run("gpuenv", "--version")).split("Slurm: ")[1].split()[0].split(".")
    ]
    other = cluster.root / "other/spank_gpuenv.so"
    other.parent.mkdir(exist_ok=True)
    other.write_bytes(plugin.replace(struct.pack("4B", *version[::-1], 0), struct.pack("4B", 3, 2, 20, 0)))
    write(
        cluster.root / "plugstack.conf",
        f"include {write(cluster.root / 'other/gpuenv.conf', f'optional {other} # ours')}\n",
    )
    first, second = validate_node()["problems"]
    assert first == Like(f"...built for Slurm 20.02...runs Slurm {version[0]}...")
    assert "the plugin reads /etc/gpuenv/gpuenv.json, not this config" in second


def test_what_root_relies_on_must_not_be_writable_by_users_even_through_a_link(cluster, validate_node):
    libraries = library(cluster.root / "open/real/libcuda.so.1").parent
    (cluster.root / "driver").symlink_to(libraries)
    libraries.parent.chmod(0o777)
    cluster.configure({"gate": {"library_path": cluster.root / "driver", "state_dir": "/tmp/gpuenv-not-made-yet"}})
    cluster.config.chmod(0o666)
    writable = [problem.split(" can be written by users")[0] for problem in validate_node()["problems"]]
    assert writable == [str(cluster.config), "/tmp", str(libraries.parent)]


def test_slurms_own_list_of_gpus_is_among_what_root_relies_on(cluster, validate_node):
    gres = cluster.root / "gres.conf"
    gres.chmod(0o666)
    problems = validate_node()["problems"]
    gres.chmod(0o644)
    assert problems == [Like(f"{gres} ...written by users...chmod go-w {gres}")]


def best_settings(cluster):
    return f"Prolog={cluster.prefix}/libexec/gpuenv/prolog\nPrologFlags=DeferBatch\nPrologEpilogTimeout=120\n"


def test_the_best_settings_of_slurms_give_no_warning(cluster, validate_node):
    report = validate_node(best_settings(cluster))
    assert report["problems"] + report["warnings"] == []


@pytest.mark.parametrize(
    ("lines", "gate", "kind", "words"),
    [
        ("PrologFlags=Alloc", {}, "warnings", "DeferBatch is missing from PrologFlags"),
        ("LaunchParameters=test_exec", {}, "warnings", "with test_exec in LaunchParameters"),
        ("", {"auto_resume": True}, "warnings", "gate.auto_resume needs a health check; set HealthCheckProgram="),
        (f"{HEALTH_CHECK}\nHealthCheckNodeState=ALLOC,MIXED,CYCLE", {"auto_resume": True}, "warnings", "add IDLE"),
        ("PrologEpilogTimeout=70", {}, "problems", "a prolog may take only 70 s"),
        ("PrologEpilogTimeout=120", {"timeout_s": 100}, "problems", "raise PrologEpilogTimeout to 430"),
        ("PrologEpilogTimeout=120", {"level": "deep", "deep_s": 60}, "problems", "a prolog may take only 120 s"),
    ],
)
def test_a_setting_of_slurms_that_works_against_gpuenv_is_named(cluster, validate_node, lines, gate, kind, words):
    cluster.configure({"partitions": [{"match": "gpu", "gate": gate}]})
    report = validate_node(f"{best_settings(cluster)}{lines}\n")
    assert (len(report["problems"] + report["warnings"]), words in report[kind][0]) == (1, True)


def test_anyone_may_own_the_report_directory_but_not_the_way_to_it(cluster, validate_node, scratch):
    (scratch / "reports").mkdir()
    for directory, problems in ((scratch, 0), (scratch / "reports", int(cluster.user.pw_uid != os.getuid()))):
        cluster.configure({"gate": {"report_dir": directory}})
        assert len(validate_node()["problems"]) == problems


def test_a_rule_that_matches_no_partition_is_named(cluster, validate_node):
    cluster.configure({"partitions": [{"match": ["gpu", "gpu-a100"]}, {"match": "clos*"}]})
    (warning,) = (line for line in validate_node()["warnings"] if "partitions" in line)
    assert '"gpu-a100" matches none of Slurm\'s partitions' in warning


def test_a_probe_that_does_not_start_is_a_problem(tmp_path):
    broken = Installation(tmp_path)
    broken.configure({})
    (broken.prefix / "libexec/gpuenv/gpuenv-probe").write_text("#!/bin/sh\necho 'libm.so.6: not found' >&2; exit 127")
    command = [broken.gpuenv, "--config", broken.config, "validate", "--node"]
    result = subprocess.run(command, env=broken.environment, capture_output=True, text=True)
    assert Like("...does not start...status 127: libm...") in (result.stdout + result.stderr).splitlines()


def test_a_network_plugin_that_cannot_load_is_a_problem(cluster, validate_node, scratch):
    cluster.configure({"profiles": {"p": net_plugin(scratch)}})
    assert validate_node()["problems"] == []
    (scratch / "cxi/libcxi.so.1").unlink()
    (problem,) = validate_node()["problems"]
    assert "needs libcxi.so.1" in problem


def test_pyxis_must_come_after_gpuenv_and_enroot_needs_the_hook(cluster, validate_node, scratch, monkeypatch):
    write(scratch / "bin/enroot", f'config::export ENROOT_SYSCONF_PATH     "{scratch}"\n', executable=True)
    monkeypatch.setitem(cluster.environment, "PATH", f"{scratch}/bin:{cluster.environment['PATH']}")
    plugstack = cluster.root / "plugstack.conf"
    own = plugstack.read_text()
    include = f"include {write(scratch / 'pyxis.conf', 'optional /absent/spank_pyxis.so').parent}/*.conf\n"
    write(plugstack, include + own)
    assert validate_node()["problems"] == []  # No profile has anything for containers.
    cluster.configure({"profiles": {"p": net_plugin(scratch)}})
    order, hook = validate_node()["problems"]
    assert order == Like(f'..."{own.strip()}" above..."optional /absent/spank_pyxis.so"...')
    write(plugstack, own + include)
    (scratch / "hooks.d").mkdir()
    subprocess.run(hook.split("run: ")[1], shell=True, check=True)
    assert validate_node()["problems"] == []


def test_a_plugin_from_another_release_of_gpuenv_is_named(cluster, validate_node):
    version = output(cluster.run("gpuenv", "--version")).split()[1].encode()
    plugin = (cluster.prefix / "lib/gpuenv/spank_gpuenv.so").read_bytes()
    stale = write(cluster.root / "stale/spank_gpuenv.so", "")
    stale.write_bytes(plugin.replace(version + b"\0", b"9" * len(version) + b"\0"))
    write(cluster.root / "plugstack.conf", f"required {stale} config={cluster.config}\n")
    (warning,) = (line for line in validate_node()["warnings"] if "another release of gpuenv" in line)
    assert warning.endswith(f"rebuild the plugin with {cluster.prefix}/libexec/gpuenv/build-plugin")


@pytest.mark.parametrize("prolog", ["{0}/loop", "{0}/prolog.d/*", "{0.name}/loop"])
def test_a_prolog_may_reach_the_gate_through_a_directory_of_scripts_and_none_is_run(cluster, validate_node, prolog):
    with tempfile.TemporaryDirectory(dir=cluster.root) as name:
        site = Path(name)
        site.chmod(0o755)
        write(site / "prolog.d/10-other", f"#!/bin/sh\ntouch {cluster.home}/ran\n", executable=True)
        write(site / "loop", '#!/bin/sh\nfor f in "${0%/*}"/prolog.d/*; do "$f" || exit; done\n', executable=True)
        lines = f"Prolog={prolog.format(site)}\nPrologFlags=Alloc\n"
        assert validate_node(lines)["problems"] == [Like("...no prolog runs the gate...")]
        (site / "prolog.d/50-gate").symlink_to(cluster.prefix / "libexec/gpuenv/prolog")
        assert (validate_node(lines)["problems"], (cluster.home / "ran").exists()) == ([], False)


def test_a_draft_is_tried_on_the_node_wherever_it_is(cluster, validate_node, scratch):
    draft = write(scratch / "new.json", json.dumps({"version": 1, "profiles": {"p": {"cuda": "/absent/cuda"}}}))
    assert validate_node(best_settings(cluster), draft)["problems"] == [Like(f"{draft}:1: .../absent/cuda...")]
    write(draft, "{}")
    variables = {"SLURM_CONF": cluster.root / "copy.conf", "SLURMD_NODENAME": "n1"}
    result = cluster.run("gpuenv", "--config", draft, "validate", "--node", env=variables)
    assert (result.returncode, "is a draft" in result.stderr) == (0, True)


@pytest.mark.parametrize(
    ("gres", "machine", "words"),
    [
        ("Name=gpu File=/dev/nvidia[0-3]", {}, None),
        ("Name=gpu File=/dev/card[0-3]", None, "GPU 0,1,2,3 of n1: ...not /dev/nvidiaN"),
        ("", {"0.minor": 1, "1.minor": 0}, "GPU 0,1,2,3 of n1: ...does not list this node's GPUs"),
    ],
)
def test_gpus_that_the_gate_could_not_identify_are_named(cluster, validate_node, gres, machine, words):
    node = SimulatedNode(cluster.root / "numbered")
    node.describe(machine or {})
    cluster.configure({"gate": {} if machine is None else {"library_path": node.directory}})
    usual = (cluster.root / "gres.conf").read_text()
    write(cluster.root / "gres.conf", gres)
    try:
        problems = validate_node()["problems"]
    finally:
        write(cluster.root / "gres.conf", usual)
    assert problems == ([Like(f"...the gate cannot identify {words}")] if words else [])
    assert node.log("context") == []


def test_a_gpu_that_the_driver_does_not_show_is_named(cluster, validate_node):
    node = SimulatedNode(cluster.root / "numbered")
    node.describe({"gpus": 3})
    cluster.configure({"gate": {"library_path": node.directory}})
    assert validate_node(best_settings(cluster))["warnings"] == [Like("GPU 3 is missing: ...")]


def test_a_slurmctld_that_does_not_answer_is_named_and_asked_only_once(cluster, validate_node):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        lines = f"{best_settings(cluster)}SlurmctldPort={silent.getsockname()[1]}\n"
        conf = write(cluster.root / "copy.conf", (cluster.root / "slurm.conf").read_text() + lines)
        result = cluster.cli("validate", "--node", env={"SLURM_CONF": conf, "SLURMD_NODENAME": "n1"})
        assert result.stderr.splitlines() == ["gpuenv: waiting for slurmctld", Like("...slurmctld did not answer...")]
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_cloud_nodes_that_slurm_hides_from_the_drain_limit_are_named(cluster, validate_node):
    lines = f"{best_settings(cluster)}NodeName=cloud1 State=CLOUD\n"
    assert validate_node(lines)["warnings"] == [Like("...add cloud to PrivateData")] * (slurm_release() < (23, 2))
    assert validate_node(f"{lines}PrivateData=cloud\n")["warnings"] == []
