"""What the packaged files ask of a system, for this machine's processor and for aarch64."""

import os
import platform
import re

import pytest

from test.package.rpms import PACKAGES
from test.support import output_of
from tools.files import ROOT

# All of these came with rpm 4.12 or earlier.
OLD_RPM_FEATURES = {"CompressedFileNames", "FileDigests", "PayloadFilesHavePrefix", "PayloadIsXz", "RichDependencies"}
OF_GLIBC = r"libc\.so\.6|libm\.so\.6|libdl\.so\.2|libpthread\.so\.0|ld-linux-.*"


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(platform.machine(), marks=pytest.mark.packages),
        pytest.param("aarch64", marks=pytest.mark.aarch64),
    ],
)
def processor(request):
    return request.param


@pytest.fixture(scope="module")
def packages(processor):
    directory = PACKAGES if processor == platform.machine() else PACKAGES / processor
    found = {kind: sorted(directory.glob(f"*.{kind}")) for kind in ("deb", "rpm")}
    assert [len(of_kind) for of_kind in found.values()] == [3, 3]
    return found


@pytest.fixture(scope="module", params=["deb", "rpm"])
def files(request, packages, tmp_path_factory):
    root = tmp_path_factory.mktemp("unpacked")
    for package in packages[request.param]:
        if request.param == "deb":
            output_of("dpkg-deb", "--extract", package, root)
        else:
            output_of("sh", "-c", 'rpm2cpio "$1" | cpio --extract --make-directories', "sh", package, cwd=root)
    return [path for path in root.rglob("*") if path.is_file() and not path.is_symlink()]


def binaries_among(files):
    found = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert len(found) == 7
    return found


def test_no_file_needs_more_than_glibc_2_28_and_libelf(files, processor):
    for binary in binaries_among(files):
        listing = output_of("readelf", "--wide", "--file-header", "--dynamic", "--version-info", binary)
        assert re.search(r"Machine:.* (\S+)", listing)[1].lower().replace("-", "_") == processor
        for library in re.findall(r"NEEDED.*\[(.*)\]", listing):
            assert re.fullmatch(rf"{OF_GLIBC}|libelf\.so\.1|libgpuenv\.so\.1", library), binary
        versions = re.findall(r"Name: ([A-Z_]+?)_([\w.]+) +Flags", listing)
        assert versions or binary.name == "prebuilt.o"
        for library, version in versions:
            newest = {"GLIBC": [2, 28], "ELFUTILS": [1, 7], "GPUENV": [1]}[library]
            assert [int(part) for part in version.split(".")] <= newest, binary


def test_no_file_names_a_directory_of_this_machine(files):
    for binary in binaries_among(files):
        for search_path in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", output_of("readelf", "--dynamic", binary)):
            assert re.fullmatch(r"\$ORIGIN(/\.\./lib(64)?)?", search_path), binary
    own = [str(ROOT), os.environ["GPUENV_SHARED_CACHE"], os.environ["GPUENV_OWN_CACHE"]]
    assert [(path, name) for path in files for name in own if f"{name}/".encode() in path.read_bytes()] == []


def test_the_rpms_use_nothing_that_rpm_4_14_lacks_and_no_md5(packages, processor):
    for package in packages["rpm"]:
        assert set(re.findall(r"rpmlib\((\w+)\)", output_of("rpm", "-qpR", package))) <= OLD_RPM_FEATURES
        about = output_of("rpm", "-qp", "--qf", "%{ARCH} %{PAYLOADCOMPRESSOR} %{FILEDIGESTALGO}", package)
        assert about == f"{processor} xz 8"


def test_the_debs_depend_on_what_ubuntu_22_04_and_debian_have(packages, processor):
    for package in packages["deb"]:
        assert (
            output_of("dpkg", "--field", package, "Architecture") == {"x86_64": "amd64", "aarch64": "arm64"}[processor]
        )
        assert output_of("ar", "t", package).split() == ["debian-binary", "control.tar.gz", "data.tar.gz"]
        depends = output_of("dpkg", "--field", package, "Depends").split(", ")
        libraries = {entry for entry in depends if not entry.startswith(("gpuenv ", "slurm-"))}
        assert libraries - {"libelf1 | libelf1t64"} == {"libc6 (>= 2.28)"}
