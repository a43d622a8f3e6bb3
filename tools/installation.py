"""gpuenv installed in a temporary directory, and the ordinary user who runs it."""

import json
import os
import pwd
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tools.files import BUILD, write


class Installation:
    def __init__(self, root: Path, installed: Path | None = None) -> None:
        """`installed` is the prefix of a gpuenv to use in place of the build's."""
        self.root = root
        self.prefix = installed or root / "gpuenv"
        self.gpuenv = self.prefix / "bin/gpuenv"
        self.config = root / "etc/gpuenv.json"
        self.home = root / "home"
        self.user = pwd.getpwnam("gpuenv-test") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        self.environment = {
            "PATH": f"{self.prefix}/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "USER": self.user.pw_name,
            "LANG": "C.UTF-8",
            # Without it, Slurm's commands would ask DNS for a controller.
            "SLURM_CONF": str(write(root / "slurm.conf", "")),
        }
        root.chmod(0o755)
        self.home.mkdir()
        os.chown(self.home, self.user.pw_uid, self.user.pw_gid)
        if not installed:
            # Installed in one place and used in another, as a relocatable tree must allow.
            subprocess.run(["cmake", "--install", BUILD, "--prefix", root / "staged"], check=True, capture_output=True)
            (root / "staged").rename(self.prefix)
        self.configure({})

    def configure(self, config: Mapping[str, Any] | str) -> None:
        write(self.config, config if isinstance(config, str) else json.dumps(config, indent=1, default=str))

    def as_user(self, env: Mapping[str, object] | None = None) -> dict[str, Any]:
        """The arguments that make `subprocess` run a command as the job's user."""
        options: dict[str, Any] = {"cwd": self.home}
        options["env"] = self.environment | {name: str(value) for name, value in (env or {}).items()}
        if os.getuid() == 0:
            groups = os.getgrouplist(self.user.pw_name, self.user.pw_gid)
            options |= {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": groups}
        return options

    def run(
        self, *command: str | Path, env: Mapping[str, object] | None = None, timeout: float = 120
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=timeout,
            check=False,
            **self.as_user(env),
        )

    def cli(
        self, *arguments: str | Path, env: Mapping[str, object] | None = None, timeout: float = 120
    ) -> subprocess.CompletedProcess[str]:
        """Runs the gpuenv command with this installation's config."""
        return self.run(self.gpuenv, "--config", self.config, *arguments, env=env, timeout=timeout)
