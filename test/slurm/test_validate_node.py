"""`gpuenv validate --node`."""

import json
import os
import struct
import subprocess
from pathlib import Path

import pytest

from test.support import Like, output
from tools.files import write
from tools.installation import Installation
from tools.net_plugin import net_plugin
from tools.tiny_libraries import library

HEALTH_CHECK = "HealthCheckProgram=/bin/true\nHealthCheckInterval=300"


@pytest.fixture
def validate_node(cluster):
    """Validates against a copy of the cluster's slurm.conf with these lines at its end."""
    if Path("/").stat().st_uid != 0:
        pytest.skip("in this user namespace, root's files seem to belong to another user")
    sound = f"Prolog={cluster.prefix}/libexec/gpuenv/prolog\nPrologFlags=Contain\n"

    def run(lines=sound):
        conf = write(cluster.root / "copy.conf", (cluster.root / "slurm.conf").read_text() + lines)
        result = cluster.cli("validate", "--node", "--json", env={"SLURM_CONF": conf, "SLURMD_NODENAME": "n1"})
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
    result = subprocess.run(command, env={}, capture_output=True, text=True)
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
