"""Each kind of fix is run on a real install. It cures the fault, and the other packages stay."""

import shutil

import pytest

from test.doctor.installs import NCCL_FILE, SITE, TORCH_SYMBOLS, Install, extension_files, fill_channel, fill_index
from test.support import output, truncated
from tools import deps
from tools.files import write
from tools.tiny_libraries import library, nccl
from tools.tiny_packages import source_tree, wheel

OLD_DRIVER = "550.90.07"
with_each_installer = pytest.mark.parametrize("install", ["pip", "uv project", "pixi"], indirect=True)


def with_installer(*tools):
    return pytest.mark.parametrize("install", tools, indirect=True)


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sources")
    fill_index(directory / "index", directory / "work")
    fill_channel(directory / "channel", directory / "work")
    return directory


@pytest.fixture
def install(request, host, tmp_path, sources):
    return Install(request.param, tmp_path, sources, host.gpuenv)


def damage(file):
    """The file may be a hard link into an installer's cache."""
    truncated(shutil.copy(file, file.with_name("copy"))).replace(file)


@with_installer("pip", "uv", "uv project", "pixi")
def test_a_damaged_wheel_is_put_back(install):
    damage(install.create("torch").prefix / SITE / NCCL_FILE)
    install.cure("damaged-file")


@with_installer("uv project", "pixi")
def test_a_damaged_wheel_that_the_lock_file_lacks_is_put_back(install):
    install.create("torch", by_hand="torchvision")
    damage(install.prefix / SITE / "torchvision/_C.abi3.so")
    install.cure("damaged-file", "import torchvision")


@with_each_installer
def test_a_wheel_that_another_has_overwritten_is_put_back(install):
    install.create("torch", by_hand="nvidia-nccl-cu11").cure("wheels-overwrite")
    assert (install.prefix / SITE / "nvidia/only11").exists()


@with_installer("pip", "uv project")
def test_only_the_wheel_that_lacks_a_symbol_changes_its_version(install):
    install.create("torch", by_hand="nvidia-nccl-cu13==2.18.0")
    install.cure("missing-symbol", replaced=["nvidia_nccl_cu13-2.18.0"])


@with_installer("uv project", "pixi")
def test_a_locked_version_is_restored_without_a_change_to_the_project(install):
    install.create("torch==2.10.0", by_hand="nvidia-nccl-cu12==2.18.0")
    project = {
        file: file.read_text() for file in (install.directory / "pyproject.toml", *install.directory.glob("*.lock"))
    }
    install.cure("missing-symbol", replaced=["nvidia_nccl_cu12-2.18.0"])
    assert {file: file.read_text() for file in project} == project


@with_each_installer
def test_a_torch_for_an_older_cuda_replaces_only_torch(install):
    # What only the old torch had brought into a lock file goes with it.
    unlocked = [] if install.tool == "pip" else ["nvidia_nccl_cu13-2.28.9"]
    code = "import torch; assert torch.version.cuda == '12.8'"
    install.create("torch").cure("driver-too-old", code, ["torch-2.11.0", *unlocked], OLD_DRIVER)
    if install.tool != "pip":
        install.must("pixi install" if install.tool == "pixi" else "uv sync")
        assert install.works(code)


@with_installer("pip", "uv project")
def test_the_packages_that_pin_torch_change_with_it(install):
    install.create("torch==2.11.0", "torchvision==0.26.0", "torchaudio==2.11.0")
    unlocked = [] if install.tool == "pip" else ["nvidia_nccl_cu13-2.28.9"]
    replaced = ["torch-2.11.0", "torchvision-0.26.0", "torchaudio-2.11.0", *unlocked]
    code = "import torch, torchvision, torchaudio; assert torch.version.cuda == '12.8'"
    install.cure("driver-too-old", code, replaced, OLD_DRIVER)


def test_a_suggestion_keeps_torchaudio_from_a_release_that_does_not_name_its_torch(host, env):
    env.add_torch()
    for name, requirement in (("torchaudio", "torch==2.5.1"), ("accelerate", "torch>=2.0")):
        write(env.site / f"{name}-2.5.1.dist-info/METADATA", f"Requires-Dist: {requirement}\n")
    command = output(host.cli("suggest", "torch", "--gpu", "B200", "--driver", "570.86", env=env.variables))
    assert " install torch==2.10.0 'torchaudio>2.5.1,<2.11'  #" in command


@with_installer("uv")
def test_an_nccl_for_a_newer_cuda_gives_way_to_the_frameworks_wheel(install, tmp_path):
    install.create("torch==2.10.0").must(f"uv pip uninstall --python {install.python} nvidia-nccl-cu12")
    install.variables["LD_LIBRARY_PATH"] = nccl(tmp_path / "system", "2.28.9+cuda13.0").parent
    on_new_driver = install.shell(f"{install.gpuenv} doctor {install.prefix} --gpu H100 --driver 580.65.06")
    assert (on_new_driver.returncode, "nccl-too-new" in on_new_driver.stdout) == (0, True)
    code = f"import torch; assert '{NCCL_FILE}' in open('/proc/self/maps').read()"
    assert "nvidia-nccl-cu12==2.27.5" in install.cure("nccl-too-new", code, driver=OLD_DRIVER)


def test_the_wheels_that_stay_from_another_cuda_are_no_problem(env, doctor, import_error):
    env.add_torch()
    write(
        env.site / "torch/__init__.py", (env.site / "torch/__init__.py").read_text() + "def _preload_cuda_deps(err): 0"
    )
    env.record("nvidia-cudnn-cu12", "9.10.2", *env.wheel("cudnn").iterdir())
    newer_part = library(env.wheel("cudnn") / "libcudnn_engines_tensor_ir.so.9", uses=["cudnnNewerCall"])
    env.record("nvidia-cudnn-cu13", "9.28.1", newer_part)
    library(env.wheel("cu13") / "libcublas.so.13")
    assert import_error(env, "import torch") == ""
    assert doctor(env).problems == []


@with_installer("pip", "uv project")
def test_a_cpu_build_gives_way_to_the_same_version_with_cuda(install, sources):
    install.create(by_hand=f"--find-links {sources}/work/cpu/torch torch==2.11.0+cpu")
    install.cure("cpu-only-build", "import torch; assert torch.version.cuda", ["torch-2.11.0+cpu"])


@with_each_installer
def test_cupy_for_another_cuda_takes_the_place_of_the_old_one(install):
    install.create("cupy-cuda13x")
    install.cure("driver-too-old", "import cupy; assert cupy.cuda == 12", ["cupy_cuda13x-14.0.0"], OLD_DRIVER)
    if install.tool != "pip":
        assert "cuda13" not in (install.directory / "pyproject.toml").read_text()


@with_installer("uv project")
def test_jax_for_another_cuda_takes_the_place_of_the_old_plugin(install):
    install.create("jax[cuda13]")
    code = "import jax_plugins.xla_cuda12"
    install.cure("driver-too-old", code, ["jax_cuda13_pjrt-0.8.0"], OLD_DRIVER)
    assert "cuda13" not in (install.directory / "pyproject.toml").read_text()


@with_installer("pip", "uv project")
def test_torchvision_changes_to_the_release_for_this_torch(install):
    install.create("torch", by_hand="torchvision==0.25.0")
    install.cure("extension-abi", "import torchvision", ["torchvision-0.25.0"])


@with_installer("pip", "uv project")
def test_an_extension_is_built_again_from_its_source(install):
    install.create("torch", by_hand="flash").cure("extension-abi", "import flash")


@with_installer("uv project")
def test_a_package_from_a_directory_or_a_file_is_not_swapped_for_the_indexs(install, tmp_path):
    files = extension_files(tmp_path, "torchvision", "2.11.0") | {"torchvision/patch.py": b""}
    patched = wheel(tmp_path / "own", "torchvision", "0.26.0", files)
    install.create("torch")
    for origin in (patched, source_tree(tmp_path / "fork", patched)):
        install.add(f"--reinstall --no-deps {origin}")
        damage(install.prefix / SITE / "torchvision/_C.abi3.so")
        install.cure("damaged-file", "import torchvision.patch")


@with_installer("uv project")
def test_the_suggested_command_keeps_the_environment_whatever_python_the_project_asks_for(install):
    before = install.create().packages()
    write(install.directory / ".python-version", "/usr/bin/python3\n")
    install.must(output(install.shell(f"{install.gpuenv} suggest torch --gpu A100 --driver {OLD_DRIVER}")))
    assert install.packages() == before | {"torch-2.10.0", "nvidia_nccl_cu12-2.27.5"}


@with_installer("conda")
def test_conda_changes_only_the_package_at_fault(install):
    install.create(conda="'pytorch=*=cpu*'")
    code = "import torch; assert torch.version.cuda"
    install.cure("cpu-only-build", code, ["pytorch-2.10.0-cpu_0"])
    damage(install.prefix / SITE / "torch/_C.abi3.so")
    install.cure("damaged-file", code)


def test_a_cached_extension_is_built_again_and_the_files_beside_it_stay(host, scratch, env, doctor):
    env.add_torch(exports=[TORCH_SYMBOLS["2.11.0"]])
    directory = scratch / "extensions/kernel"
    source = write(directory / "kernel.c", "void SYMBOL(void); void call(void) { SYMBOL(); }\n")
    link = f"cc -shared $in -o $out -L{env.site}/torch/lib -Wl,--no-as-needed -lc10"
    rules = f"rule compile\n  command = cc -fPIC -c -DSYMBOL=$$TORCH $in -o $out\nrule link\n  command = {link}\n"
    write(directory / "build.ninja", rules + "build kernel.o: compile kernel.c\nbuild kernel.so: link kernel.o\n")
    directory.chmod(0o777)
    ninja = [deps.dependency("installers") / "bin/ninja", "-C", directory]

    output(host.run(*ninja, env={"TORCH": TORCH_SYMBOLS["2.10.0"]}))
    fix = doctor(env, TORCH_EXTENSIONS_DIR=directory.parent).only("extension-abi", "error")
    output(host.run("sh", "-c", fix))
    assert source.exists()
    output(host.run(*ninja, env={"TORCH": TORCH_SYMBOLS["2.11.0"]}))
    assert doctor(env, TORCH_EXTENSIONS_DIR=directory.parent).problems == []


def test_a_fix_that_sets_a_variable_keeps_what_the_variable_had(host, scratch, env, doctor):
    def after(fix, name, value):
        return output(host.run("sh", "-c", f"{fix}\nprintenv {name}", env={name: value}))

    env.add_torch()
    write(scratch / "old/torch/__init__.py", "")
    path = f"{scratch}/old:{scratch}/my code"
    fix = doctor(env, PYTHONPATH=path).json["findings"]
    (fix,) = [finding["fix"] for finding in fix if finding["id"] == "user-site-wins"]
    assert after(fix, "PYTHONPATH", path) == f"{scratch}/my code"

    # A package's own older copy wins, and no variable brings it.
    env.wheel("nccl").rename(env.wheel("nccl").with_name("whole"))
    library(env.site / "torch/lib/libnccl.so.2", ["ncclAllReduce"])
    fix = doctor(env).only("shadowed-library", "error")
    assert after(fix, "LD_PRELOAD", "libm.so.6").endswith("/whole/libnccl.so.2:libm.so.6")


@with_installer("conda")
def test_a_package_in_the_users_own_site_is_put_back_there(install):
    install.create().must(f"{install.python} -m pip install --user torch")
    file = install.directory / ".local" / SITE / NCCL_FILE
    damage(file)
    install.cure("damaged-file")
    assert file.exists()
