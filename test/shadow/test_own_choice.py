"""An NCCL that the job chose itself wins over the site's."""

import json

import pytest

from test.support import PRINT_MAPS, mapped, output
from tools.tiny_libraries import OLD_NCCL, nccl


@pytest.fixture
def site(host, scratch):
    host.configure({"profiles": {"p": {"nccl": (file := nccl(scratch / "site"))}}})
    return file


def in_script(host, directory, *command):
    """Runs a command under the profile, from a script that first puts `directory` on LD_LIBRARY_PATH."""
    script = f'export LD_LIBRARY_PATH={directory}:$LD_LIBRARY_PATH; exec "$@"'
    return host.cli("run", "p", "--", "sh", "-c", script, "sh", *command)


@pytest.mark.parametrize("style", ["rpath", "runpath", "absolute"])
def test_one_on_the_library_path_is_the_only_copy_and_doctor_agrees(host, env, scratch, site, python_under, style):
    env.add_torch(style=style)
    own = nccl(scratch / "own")
    in_the_job = in_script(host, own.parent, env.python, "-c", f"import torch; {PRINT_MAPS}")
    assert (mapped(output(in_the_job), "libnccl"), in_the_job.stderr) == ([own], "")
    report = json.loads(in_script(host, own.parent, "gpuenv", "doctor", "--python", env.python, "--json").stdout)
    (note,) = (finding for finding in report["findings"] if finding["id"] == "site-nccl-unused")
    assert f"it gets {own}, through the LD_LIBRARY_PATH entry" in note["message"]
    at_submission = python_under({"nccl": site}, "import torch", LD_LIBRARY_PATH=own.parent)
    # One from before the job is used only where the loader would have used it.
    assert mapped(output(at_submission), "libnccl") == [own if style == "runpath" else site]


def test_one_from_before_the_profile_stays_first_for_the_loader_too(scratch, site, python_under):
    own = nccl(scratch / "own")
    code = "import ctypes; ctypes.CDLL('libnccl.so.2')"
    assert mapped(
        output(python_under({"nccl": site, "shadow": "path"}, code, LD_LIBRARY_PATH=own.parent)), "libnccl"
    ) == [own]


def test_one_that_torch_would_pass_over_is_not_forced_on_it_if_too_old(host, env, scratch, site):
    env.add_torch(style="rpath")
    own = nccl(scratch / "own", defines=OLD_NCCL)
    result = in_script(host, own.parent, env.python, "-c", f"import torch; {PRINT_MAPS}")
    assert mapped(output(result), "libnccl") == [site]


def test_one_that_is_opened_by_a_path_outside_the_wheels_is_opened(env, scratch, site, python_under):
    env.add_torch()
    own = nccl(scratch / "own")
    code = f"import ctypes; ctypes.CDLL('{own}')"
    assert mapped(output(python_under({"nccl": site}, f"{code}; import torch")), "libnccl") == [own]
    assert mapped(output(python_under({"nccl": site}, f"import torch; {code}")), "libnccl") == [own, site]
