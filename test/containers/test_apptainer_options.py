"""Apptainer's commands and options, under a default that brings libraries in."""

from pathlib import Path

import pytest

from test.support import assert_refused, environment, output
from tools import deps, images
from tools.files import write
from tools.net_plugin import net_plugin, open_real_nccl


@pytest.fixture
def call(cluster, apptainer, scratch):
    profile = net_plugin(scratch / "net") | {"host_compiler": deps.HOST_COMPILER, "nccl": deps.site_nccl()}
    profile |= {"containers": {"nccl": True}}
    profile["nccl_net"]["require"] = "AWS Libfabric"
    cluster.configure({"profiles": {"p": profile}, "partitions": [{"match": "gpu", "default": "p"}]})

    def run(*arguments, profile="p", nodes=1, **variables):
        command = ["srun", "-p", "gpu", f"-N{nodes}", f"--gpuenv={profile}", "apptainer", *arguments]
        return cluster.run(*command, env=apptainer.variables | variables)

    return run


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        (["--writable"], {}),
        (["--env", "A=1", "-ew"], {}),
        (["-B/dev", "--writable=true"], {}),
        ([], {"APPTAINER_WRITABLE": 1}),
    ],
)
def test_a_writable_container_starts(call, new_image, options, variables):
    arguments = ["exec", "--userns", "--no-home", *options, new_image(), "sh", "-c", "echo written $CC >/new; cat /new"]
    results = [call(*arguments, profile=name, APPTAINER_BIND="", **variables) for name in ("none", "p")]
    assert [(output(result), result.stderr) for result in results] == [("written", results[0].stderr)] * 2


def test_a_writable_container_is_refused_only_in_a_step_that_must_have_the_network(call, cluster, apptainer, new_image):
    start = ["exec", "--userns", "--no-home", "--writable"]
    command = [str(new_image()), "sh", "-c", "echo $NCCL_NET"]
    assert_refused(call(*start, *command, nodes=2, APPTAINER_BIND=""), "--writable", "NCCL_NET=Socket")
    for options, variables in [(["--env", "NCCL_NET=Socket"], {}), (["-e"], {"SINGULARITYENV_NCCL_NET": "Socket"})]:
        assert output(call(*start, *options, *command, nodes=2, APPTAINER_BIND="", **variables)) == "Socket\nSocket"
    script = f"APPTAINER_BIND= apptainer {' '.join(start)} {command[0]} true"
    assert cluster.batch(script, "-p", "gpu", "-N2", env=apptainer.variables).state == "COMPLETED"


@pytest.mark.parametrize("settings", [["enable overlay", "enable underlay"], ["user bind control"]])
def test_a_site_that_forbids_the_mounts_gets_its_containers_without_them(call, image, scratch, settings):
    text = (images.apptainer().parents[1] / "etc/apptainer/apptainer.conf").read_text()
    for setting in settings:
        text = text.replace(f"\n{setting} = yes", f"\n{setting} = no")
    variables = {"APPTAINER_CONFIG_FILE": write(scratch / "apptainer.conf", text), "APPTAINER_BIND": ""}
    command = ["exec", "--userns", "--no-home", image, "sh", "-c", "echo in $CC"]
    results = [call(*command, profile=name, **variables) for name in ("none", "p")]
    assert [(output(result), result.stderr) for result in results] == [("in", results[0].stderr)] * 2
    assert_refused(call(*command, nodes=2, **variables), "apptainer.conf")


def test_an_option_of_the_program_is_not_taken_for_apptainers(call, image):
    assert "plugin on" in output(
        call("-s", "exec", "--userns", image, "python3", "-c", open_real_nccl(), "--writable", "-e")
    )


@pytest.mark.parametrize("option", ["--cleanenv", "--containall"])
def test_a_clean_environment_is_clean_but_a_job_of_two_nodes_keeps_its_network(call, image, option):
    start = ["exec", "--userns", option, image]
    assert environment(call(*start, "env", "-0")) == environment(call(*start, "env", "-0", profile="none"))
    code = f"{open_real_nccl()}; print(os.environ['NCCL_NET'])"
    assert set(output(call(*start, "python3", "-c", code, nodes=2)).splitlines()) == {
        "plugin on the site's fabric",
        "AWS Libfabric",
    }


def test_the_users_own_binds_work_and_are_all_that_a_nested_call_inherits(call, image, scratch):
    write(scratch / "a/file", "a\n")
    write(scratch / "b/file", "b\n")
    command = [
        "exec",
        "--userns",
        "-B",
        f"{scratch}/a:/a",
        image,
        "sh",
        "-c",
        "cat /a/file /b/file; echo $APPTAINER_BIND $SINGULARITY_BIND",
    ]
    results = [output(call(*command, profile=name, APPTAINER_BIND=f"{scratch}/b:/b")) for name in ("none", "p")]
    assert results[0].startswith("a\nb\n")
    assert results[1] == results[0]


def test_an_image_is_built_as_without_a_profile(call, new_image, scratch):
    recipe = write(
        scratch / "image.def", f"Bootstrap: localimage\nFrom: {new_image()}\n%setup\nenv >$APPTAINER_ROOTFS/seen\n"
    )
    trees = []
    for name in ("none", "p"):
        output(call("build", "--sandbox", scratch / name, recipe, profile=name, APPTAINER_BIND=""))
        assert "g++" not in (scratch / name / "seen").read_text()
        trees.append({path.relative_to(scratch / name) for path in (scratch / name).rglob("*")})
    assert trees[0] == trees[1]


def test_an_instance_has_the_plugin(call, cluster, apptainer, image):
    script = (
        f"apptainer -s instance start --userns {image} one; trap 'apptainer -s instance stop one' EXIT\n"
        f'apptainer exec instance://one python3 -c "{open_real_nccl()}"\n'
        "! apptainer exec instance://one env | grep 'BIND=.*/[.]gpuenv'"
    )
    assert cluster.batch(script, "-p", "gpu", env=apptainer.variables).output == "plugin on the site's fabric\n"


def test_a_plain_folder_runs(call, scratch):
    images.copy_with_libraries([Path("/bin/sh")], scratch / "folder")
    command = ["-s", "exec", "--userns", scratch / "folder", "/bin/sh", "-c", "echo in $CC"]
    assert output(call(*command)) == output(call(*command, profile="none")) == "in"
