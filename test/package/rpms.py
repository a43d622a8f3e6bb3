"""The .rpm packages, and stand-ins for those that they meet on a real system."""

from test.support import output_of
from tools.files import ROOT, write

PACKAGES = ROOT / "build/packages"


def rpm(root, *arguments):
    return output_of("rpm", "--root", root, *arguments)


def stand_in_rpm(directory, name, version, provides=(), files=None):
    """Of release 1. `files` is a directory that holds them."""
    lines = [f"Name: {name}", f"Version: {version}", "Release: 1", "Summary: -", "License: -", "AutoReqProv: no"]
    lines += [f"Provides: {capability}" for capability in provides]
    lines += ["%description", "%global __os_install_post %{nil}", "%global _build_id_links none"]
    lines += ["%install", f"cp -a {files}/. %{{buildroot}}", "%files", "/usr/*/*"] if files else ["%files"]
    top = directory / f"{name}-{version}"
    output_of("rpmbuild", "-bb", "--define", f"_topdir {top}", write(top / "spec", "\n".join(lines) + "\n"))
    (package,) = top.glob("RPMS/*/*.rpm")
    return package
