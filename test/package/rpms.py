"""The .rpm packages, and stand-ins for those that they meet on a real system."""

from test.support import output_of
from tools.files import ROOT, write

PACKAGES = ROOT / "build/packages"


def rpm(root, *arguments):
    return output_of("rpm", "--root", root, *arguments)


def stand_in_rpm(directory, name, version, provides=()):
    lines = [f"Name: {name}", f"Version: {version}", "Release: 1", "Summary: -", "License: -", "AutoReqProv: no"]
    lines += [f"Provides: {capability}" for capability in provides]
    lines += ["%description", "%files"]
    top = directory / f"{name}-{version}"
    output_of("rpmbuild", "-bb", "--define", f"_topdir {top}", write(top / "spec", "\n".join(lines) + "\n"))
    (package,) = top.glob("RPMS/*/*.rpm")
    return package
