"""SingularityCE's OCI mode, which cleans the environment and runs none of an image's scripts."""

from pathlib import Path

import pytest

from test.containers.test_libraries import OPENED, as_default, required
from test.support import environment, output
from tools import images
from tools.files import write
from tools.net_plugin import net_plugin, open_real_nccl

STAND_IN = Path(__file__).with_name("stand_in_singularity.py")


@pytest.fixture
def call(cluster, apptainer, image, scratch):
    profile = required(net_plugin(scratch / "net"))
    profile["env"]["set"] = {"FI_PROVIDER": "cxi"}
    as_default(cluster, profile)
    write(scratch / "ce/bin/singularity", STAND_IN.read_text(), True)
    (scratch / "ce/apptainer").symlink_to(images.apptainer())
    variables = apptainer.variables | {"PATH": f"{scratch}/ce/bin:{cluster.environment['PATH']}"}

    def run(options, *command, config="", nodes=2, profile="p", env=None):
        write(scratch / "ce/etc/singularity/singularity.conf", config)
        start = ["srun", "-p", "gpu", f"-N{nodes}", f"--gpuenv={profile}", "singularity", "exec", "--userns"]
        return cluster.run(*start, *options, image, *command, env=variables | (env or {}))

    return run


@pytest.mark.parametrize(
    ("options", "how"),
    [
        (["--oci"], {}),
        (["--oci", "--no-compat"], {}),
        ([], {"env": {"SINGULARITY_OCI": 1}}),
        ([], {"config": "oci mode = yes\n"}),
    ],
)
def test_a_job_of_two_nodes_keeps_the_plugin_its_settings_and_the_required_network(call, options, how):
    code = f"{open_real_nccl()}; print(os.environ['NCCL_NET'] + ' ' + os.environ['FI_PROVIDER'] + '\\n', end='')"
    result = call(options, "python3", "-c", code, **how)
    assert (set(output(result).splitlines()), result.stderr) == ({OPENED, "Stand-in cxi"}, "")


def test_a_job_of_one_node_gets_nothing(call):
    default, without = (environment(call(["--oci"], "env", "-0", nodes=1, profile=name)) for name in ("p", "none"))
    assert default == without
