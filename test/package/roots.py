"""Throwaway root directories of other distributions, and commands in them. This needs root."""

import os
import shutil
from pathlib import Path

from test.support import output_of
from tools import deps
from tools.files import BUILD, ROOT, write

TRIPLE = "x86_64-conda-linux-gnu"


def glibc_2_28(processor="x86_64"):
    """The files of AlmaLinux 8's glibc, which conda-forge packs as a sysroot."""
    return deps.dependency(f"compiler-{processor}") / f"{processor}-conda-linux-gnu/sysroot"


def gcc_8(program):
    return deps.dependency("gcc-8") / f"bin/{TRIPLE}-{program}"


def link_into(directory, files):
    directory.mkdir(parents=True, exist_ok=True)
    for file in files:
        if not (directory / file.name).is_symlink():
            (directory / file.name).symlink_to(file)


class Root:
    """`changes` is laid over `base`, which is never written to."""

    def __init__(self, directory, base=None):
        self.directory = directory
        self.changes = directory / "changes"
        for name in ("changes/etc", "changes/tmp", "empty", "work", "merged"):
            (directory / name).mkdir(parents=True)
        (self.changes / "tmp").chmod(0o1777)
        self.base = base or directory / "empty"
        for name in ("passwd", "group", "hosts"):
            shutil.copy(f"/etc/{name}", self.changes / "etc")
        write(self.changes / "etc/more-slurm.conf", "")

    def run(self, *command):
        """With a loopback, mounts and processes of its own. It sees the checkout and the downloads."""
        script = """
            ip link set lo up
            ip address add 127.0.0.2/8 dev lo  # With 127.0.0.1 alone, getaddrinfo gives Slurm no IPv4 address.
            mount -t overlay none -o "lowerdir=$1,upperdir=changes,workdir=work" merged
            for path in /dev /sys "$GPUENV_SHARED_CACHE" "$2"; do mount --mkdir --rbind "$path" "merged$path"; done
            mount --mkdir -t proc proc merged/proc
            checkout=$2 && shift 2
            exec chroot merged /usr/bin/env --chdir="$checkout" "$@"
        """
        variables = {name: os.environ[name] for name in ("GPUENV_SHARED_CACHE", "GPUENV_OWN_CACHE")}
        variables |= {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "GPUENV_BUILD": BUILD, "PYTHONDONTWRITEBYTECODE": "1"}
        private = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
        return output_of(
            *private, "sh", "-ec", script, "sh", self.base, ROOT, *command, cwd=self.directory, env=variables
        )

    def add_old_compiler(self):
        """As `cc`: RHEL 8's gcc, and the oldest binutils that conda-forge has."""
        binutils = deps.dependency("binutils-2.31") / TRIPLE / "bin"
        write(self.changes / "usr/bin/cc", f'#!/bin/sh\nexec {gcc_8("gcc")} -B{binutils} "$@"\n', executable=True)
        assert self.run("cc", "-dumpversion") == "8.5.0"
        assert self.run("cc", "-Wl,--version").splitlines()[0].endswith(" 2.31.1")


def add_conda_slurm(top):
    """It is built for an old glibc, but as it comes, its daemons do not start."""
    slurm = deps.dependency("slurm-22.05")
    link_into(top / "usr/bin", [*slurm.glob("bin/s*"), slurm / "bin/munged"])
    slurmd = f'#!/bin/sh\nexec {slurm}/bin/slurmd -d {slurm}/bin/slurmstepd "$@"\n'  # It would look in sbin.
    write(top / "usr/sbin/slurmd", slurmd, executable=True)
    # It has no plugins for munge. Nothing outside the root's own network can reach it.
    write(top / "etc/more-slurm.conf", "AuthType=auth/none\nCredType=cred/none\n")

    def symbols(kind, *files):
        return set(output_of("nm", "-Dj", f"--{kind}-only", *files).split())

    # Its plugins bind every function as they load, even those that only another daemon has and calls.
    wanted = symbols("undefined", *slurm.glob("lib/slurm/*_*.so")) & symbols("defined", *slurm.glob("bin/slurm*d"))
    missing = wanted - symbols("defined", slurm / "lib/slurm/libslurmfull.so")
    source = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in sorted(missing))
    output_of(gcc_8("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", top / "other-daemons.so", input=source)
    write(top / "etc/ld.so.preload", "/other-daemons.so\n")


def bare_glibc_2_28(directory):
    """RHEL 8's glibc is the only libc in it. Its shell, tools and Python are conda-forge's."""
    root = Root(directory)
    top = root.changes
    shutil.copytree(glibc_2_28() / "lib64", top / "usr/lib64", symlinks=True)
    link_into(top / "usr/bin", (deps.dependency("base-system") / "bin").iterdir())
    link_into(top / "usr/bin", (glibc_2_28() / "usr/bin").iterdir())
    (top / "usr/bin/sh").symlink_to("bash")
    for name in ("bin", "lib64"):
        (top / name).symlink_to(Path("usr", name))
    write(top / "etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
    return root


def like_rhel_8(directory):
    """With libelf and Slurm, which are conda-forge's too."""
    root = bare_glibc_2_28(directory)
    top = root.changes
    link_into(
        top / "usr/lib64", (deps.dependency("libelf-x86_64") / "lib" / f"lib{name}.so.1" for name in ("elf", "z"))
    )
    add_conda_slurm(top)
    # conda-forge has none. The cluster uses it only to end its daemons, which here end with their namespace.
    write(top / "usr/bin/setpriv", '#!/bin/sh\nshift\nexec "$@"\n', executable=True)
    return root
