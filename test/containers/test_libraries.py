"""The network plugin and the site's NCCL inside a container."""

import shutil
import subprocess

import pytest

from test.containers.runtimes import Pyxis
from test.support import PRINT_MAPS, Like, assert_refused, environment, mapped, output, output_of
from tools import deps
from tools.files import write
from tools.net_plugin import PLUGIN_SOURCE, fabric_library, net_plugin, open_real_nccl
from tools.tiny_env import TinyEnv
from tools.tiny_libraries import OLD_NCCL, library, nccl, plugin_with_versions

OPENED = "plugin on the site's fabric"
STARTED = ["sh", "-c", "echo started"]


def as_default(cluster, profile):
    cluster.configure({"profiles": {"p": profile}, "partitions": [{"match": "gpu", "default": "p"}]})


def required(profile):
    return profile | {"nccl_net": profile["nccl_net"] | {"require": "Stand-in"}}


@pytest.fixture
def network(cluster, scratch):
    profile = net_plugin(scratch / "site net")
    as_default(cluster, profile)
    return profile


@pytest.fixture
def old_image(cluster, scratch, new_image):
    """An image whose libc lacks a version that one of the site's libraries needs."""
    image = new_image()
    as_default(
        cluster,
        profile := net_plugin(scratch, "unsigned arc4random(void); unsigned use(void) { return arc4random(); }"),
    )
    for libc in image.rglob("libc.so.6"):
        libc.write_bytes(libc.read_bytes().replace(b"GLIBC_2.36\0", b"GLIBC_2.3x\0"))
    return image, profile


def test_the_real_nccl_opens_the_plugin_with_the_libraries_that_it_needs(network, open_runtime, image):
    command = ["python3", "-c", open_real_nccl()]
    assert output(open_runtime.run("none", image, *command)) == ""
    result = open_runtime.run(None, image, *command, env={"NCCL_DEBUG": "INFO"})
    assert OPENED in output(result)
    assert "Failed to find ncclCollNetPlugin" in result.stdout  # It looks for that only once it has the network's.
    assert open_runtime.in_batch(None, image, *command) == f"{OPENED}\n"


def test_other_programs_keep_the_images_libraries_and_its_preload_stays_first(network, open_runtime, new_image):
    image = new_image({"LD_LIBRARY_PATH": "/own", "LD_PRELOAD": "/own/libown.so"}, python=True)
    library(image / "own/libown.so")
    fabric_library(image / "own", "the image's fabric")
    other = f"import ctypes, os; ctypes.CDLL('libfabric.so.1'); print(os.environ['LD_PRELOAD']); {PRINT_MAPS}"
    text = output(open_runtime.run(None, image, "python3", "-c", other))
    assert text.splitlines()[0].split(":")[0] == "/own/libown.so"
    assert [str(file) for file in mapped(text, "libfabric")] == ["/own/libfabric.so.1"]
    assert output(open_runtime.run(None, image, "python3", "-c", open_real_nccl())) == OPENED


def test_the_jobs_own_preload_is_kept_as_it_is_written(network, open_runtime, image):
    own = "/usr/$LIB/libm.so.6"
    variables = environment(open_runtime.run(None, image, "env", "-0", env={"LD_PRELOAD": own}))
    assert variables["LD_PRELOAD"].split(":")[0] == own


def test_under_pyxis_the_plugin_gets_in_whoever_sets_ld_preload(network, cluster, new_image):
    image = new_image({"LD_PRELOAD": "libz.so.1"}, python=True)
    library(image / "own/libown.so")
    write(image / "etc/ld.so.preload", "/own/libown.so")
    code = f"{open_real_nccl()}; print(os.environ['LD_PRELOAD']); {PRINT_MAPS}"
    job = {"options": ["--container-env=LD_PRELOAD"], "env": {"LD_PRELOAD": "libutil.so.1"}}
    text = output(Pyxis(cluster, is_first=False).run(None, image, "python3", "-c", code, **job))
    assert text.splitlines()[:2] == [OPENED, "libutil.so.1"]
    assert [str(file) for file in mapped(text, "libown")] == ["/own/libown.so"]


@pytest.mark.parametrize(("name", "own_binds"), [("p", True), ("none", False)])
def test_a_job_that_is_submitted_from_a_container_does_not_look_for_its_files(
    network, apptainer, image, cluster, name, own_binds
):
    if not own_binds:
        del apptainer.variables["APPTAINER_BIND"]
    inside = environment(apptainer.run(None, image, "env", "-0"))
    inherited = {key: value for key, value in inside.items() if key.endswith("_BIND") or "/.gpuenv" in value}
    inherited["GPUENV_NET_LIBRARIES"] = inside["GPUENV_NET_LIBRARIES"]
    assert ("SINGULARITY_BIND" in inherited) == own_binds
    show = ["sh", "-c", "echo started $LD_PRELOAD $GPUENV_NET_LIBRARIES"]
    # srun itself would complain of this LD_PRELOAD, because it is not in the container.
    exported = [f"--export=ALL,LD_PRELOAD={inherited.pop('LD_PRELOAD')}"]
    result = cluster.run("srun", f"--gpuenv={name}", *exported, *show, env=inherited)
    assert (result.returncode, result.stderr) == (0, "")
    assert [word for word in result.stdout.split() if not word.startswith(str(cluster.prefix))] == ["started"]
    again = apptainer.run(name, image, *STARTED, options=exported, env=inherited)
    assert (again.stdout, again.stderr) == ("started\n", "")


def test_a_job_that_is_submitted_from_a_container_inherits_only_a_network_that_was_chosen(
    network, open_runtime, image, cluster
):
    as_default(cluster, required(network))
    first_task = ["sh", "-c", "[ $SLURM_PROCID = 1 ] || env -0"]
    for own, expected in [({}, "any"), ({"NCCL_NET": "Socket"}, "Socket")]:
        inside = environment(open_runtime.run(None, image, *first_task, options=["-N2"], env=own))
        inherited = {name: value for name, value in inside.items() if name.startswith(("NCCL_", "GPUENV_"))}
        assert (
            output(cluster.run("srun", "--gpuenv=none", "sh", "-c", "echo ${NCCL_NET-any}", env=inherited)) == expected
        )


def test_a_job_that_turns_the_plugin_off_does_not_get_it(network, open_runtime, image):
    assert (
        output(open_runtime.run(None, image, "python3", "-c", open_real_nccl(), env={"NCCL_NET_PLUGIN": "none"})) == ""
    )


def test_an_image_with_an_older_libc_runs_alone_warns_on_two_nodes_and_is_refused_under_require(
    old_image, open_runtime, cluster
):
    image, profile = old_image
    alone = open_runtime.run(None, image, "sh", "-c", "echo started $LD_PRELOAD $GPUENV_NET_LIBRARIES")
    assert (alone.stdout, alone.stderr) == ("started\n", "")
    assert output(open_runtime.run(None, image, *STARTED, options=["-N2"])) == "started\nstarted"
    as_default(cluster, required(profile))
    assert output(open_runtime.run(None, image, *STARTED)) == "started"
    assert_refused(
        open_runtime.run(None, image, *STARTED, options=["-N2"]), "GLIBC_2.36", "libcxi.so.1", "NCCL_NET=Socket"
    )


def test_of_the_plugin_and_the_sites_nccl_only_the_one_that_cannot_load_stays_out(
    old_image, open_runtime, cluster, scratch
):
    image, too_new = old_image
    show = ["sh", "-c", "echo ${GPUENV_NET_LIBRARIES:+plugin} ${GPUENV_NCCL:+nccl}"]
    offered = {"containers": {"nccl": True}}
    as_default(cluster, too_new | offered | {"nccl": nccl(scratch / "plain")})
    assert output(open_runtime.run(None, image, *show)) == "nccl"
    site = nccl(scratch / "new", uses=["arc4random"])
    as_default(cluster, net_plugin(scratch / "other") | offered | {"nccl": site})
    assert output(open_runtime.run(None, image, *show)) == "plugin"


def test_apptainer_warns_once_when_a_job_of_two_nodes_loses_the_plugin(old_image, apptainer):
    assert apptainer.run(None, old_image[0], *STARTED, options=["-N2"]).stderr.count("NCCL may use TCP") == 1


def test_under_pyxis_that_warning_comes_when_the_plugin_is_asked_for(old_image, cluster):
    image = old_image[0]
    opener = '#include <dlfcn.h>\nint main(void) { dlopen("libnccl-net.so", RTLD_NOW); }'
    subprocess.run(["gcc", "-xc", "-", "-o", image / "bin/opener"], input=opener, text=True, check=True)
    said = Pyxis(cluster, is_first=False).run(None, image, "/bin/opener", options=["-N2"]).stderr
    assert Like("...may use TCP...plugin cannot load...") in said.splitlines()


def test_an_image_with_musl_gets_no_preload(network, open_runtime, new_image):
    image = new_image()
    write(image / "lib/ld-musl-x86_64.so.1", "")
    result = open_runtime.run(None, image, "sh", "-c", "echo started $LD_PRELOAD $GPUENV_NET_LIBRARIES")
    assert (result.stdout, result.stderr) == ("started\n", "")


def test_the_required_network_is_named_inside_only_on_several_nodes(network, open_runtime, image, cluster):
    as_default(cluster, required(network))
    show = ["sh", "-c", "echo ${NCCL_NET-any}"]
    assert output(open_runtime.run(None, image, *show)) == "any"
    assert output(open_runtime.run(None, image, *show, options=["-N2"])) == "Stand-in\nStand-in"


def test_with_pyxis_first_a_job_of_two_nodes_is_told_that_it_lacks_the_plugin(network, cluster, image):
    pyxis = Pyxis(cluster, is_first=True)
    warned = pyxis.run(None, image, *STARTED, options=["-N2"])
    assert (warned.returncode, warned.stderr.count("lists pyxis before gpuenv")) == (0, 1)
    as_default(cluster, required(network))
    assert pyxis.run(None, image, *STARTED).stderr == ""
    assert_refused(pyxis.run(None, image, *STARTED, options=["-N2"]), "lists pyxis before gpuenv")


@pytest.fixture
def torch_in_home(cluster):
    yield TinyEnv(cluster.home / "venv").add_torch()
    shutil.rmtree(cluster.home / "venv")


def test_the_sites_nccl_is_offered_only_on_request_and_only_if_it_is_safe(
    open_runtime, image, cluster, scratch, torch_in_home
):
    def nccl_used(profile):
        as_default(cluster, profile)
        code = f"import sys; sys.path.append('{torch_in_home.site}'); import torch; {PRINT_MAPS}"
        return [str(file) for file in mapped(output(open_runtime.run(None, image, "python3", "-c", code)), "libnccl")]

    offered = {"containers": {"nccl": True}}
    assert nccl_used({"nccl": nccl(scratch / "new")}) == [str(torch_in_home.nccl)]
    assert nccl_used({"nccl": scratch / "new"} | offered) == ["/.gpuenv/nccl/libnccl.so.2"]
    assert nccl_used({"nccl": nccl(scratch / "old", defines=OLD_NCCL)} | offered) == [str(torch_in_home.nccl)]


def test_the_sites_nccl_stays_out_if_it_would_lose_the_plugin(open_runtime, image, cluster, scratch, torch_in_home):
    site = nccl(scratch / "site", "2.28.9+cuda12.9")
    code = f"import sys; sys.path.append('{torch_in_home.site}'); import torch; {PRINT_MAPS}"
    for version, expected in [(5, str(torch_in_home.nccl)), (7, "/.gpuenv/nccl/libnccl.so.2")]:
        plugin = plugin_with_versions(scratch / "net/libnccl-net-ofi.so", version)
        as_default(cluster, {"nccl": site, "containers": {"nccl": True}, "nccl_net": {"plugin": plugin}})
        (used,) = mapped(output(open_runtime.run(None, image, "python3", "-c", code)), "libnccl")
        assert str(used) == expected


def test_an_image_keeps_its_own_plugin_if_its_nccl_cannot_use_the_sites(open_runtime, new_image, cluster, scratch):
    image = new_image({"LD_LIBRARY_PATH": "/own"}, python=True)
    plugin_with_versions(image / "own/libnccl-net.so", 7)
    as_default(cluster, {"nccl_net": {"plugin": plugin_with_versions(scratch / "libnccl-net-ofi.so", 11)}})
    command = ["python3", "-c", open_real_nccl()]
    alone = open_runtime.run(None, image, *command, env={"NCCL_DEBUG": "INFO"})
    assert ("Loaded net plugin Tiny (v7)" in output(alone), alone.stderr) == (True, "")
    said = open_runtime.run(None, image, *command, options=["-N2"]).stderr
    assert "plugin has interface v11," in said
    assert "needs v5 to v8" in said


@pytest.mark.wheels
def test_the_real_torch_with_a_broken_nccl_imports_with_the_sites(open_runtime, image, cluster):
    (packages,) = deps.dependency("torch-2.4-broken").glob("lib/*/site-packages")
    command = ["python3", "-c", f"import sys; sys.path.append('{packages}'); import torch; print(torch.__version__)"]
    as_default(cluster, {"nccl": deps.site_nccl()})
    assert "undefined symbol: ncclCommRegister" in open_runtime.run(None, image, *command).stderr
    as_default(cluster, {"nccl": deps.site_nccl(), "containers": {"nccl": True}})
    assert output(open_runtime.run(None, image, *command)).startswith("2.4.1")


def test_libraries_without_a_soname_get_in_too(open_runtime, image, cluster, scratch):
    source = 'const char* fabric_name(void) { return "no name"; }'
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-Wl,--no-as-needed", f"-L{scratch}", "-o"]
    output_of(*build, scratch / "libbypath.so", input="")
    output_of(*build, scratch / "libbyname.so", scratch / "libbypath.so", input=source)
    output_of(*build, scratch / "libnccl-net.so", "-lbyname", input=PLUGIN_SOURCE)
    as_default(cluster, {"nccl_net": {"plugin": scratch}})
    assert output(open_runtime.run(None, image, "python3", "-c", open_real_nccl())) == "plugin on no name"
