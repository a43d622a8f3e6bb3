"""Starting a command in an image, in each way that a site may offer."""

import os
import shlex
import shutil
import subprocess

from tools.files import BUILD, ROOT, write
from tools.images import apptainer

# The path of a real spank_pyxis.so, to test in place of the stand-in. enroot must then be in /usr/bin.
REAL_PYXIS = os.environ.get("GPUENV_TEST_PYXIS")
PACKAGES = os.environ["GPUENV_OWN_CACHE"], os.environ["GPUENV_SHARED_CACHE"]


class Runtime:
    """A container sees the job's home and the downloaded packages, and nothing else of the host."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.variables = {}

    def run(self, profile, image, *command, options=(), env=None):
        """`profile` is None for the partition's default."""
        chosen = [f"--gpuenv={profile}"] if profile else []
        words = ["srun", "-p", "gpu", *chosen, *options, *self.start(image), *command]
        return self.cluster.run(*words, env=self.variables | (env or {}))

    def in_batch(self, profile, image, *command, before=""):
        """As a step of a batch script, which has the whole profile."""
        script = f"{before}\nsrun {shlex.join(map(str, [*self.start(image), *command]))}"
        chosen = [f"--gpuenv={profile}"] if profile else []
        result = self.cluster.batch(script, "-p", "gpu", *chosen, env=self.variables)
        assert result.state == "COMPLETED", result.output
        return result.output


class Apptainer(Runtime):
    def __init__(self, cluster):
        super().__init__(cluster)
        path = f"{cluster.environment['PATH']}:{apptainer().parent}"
        self.variables = {"PATH": path, "APPTAINER_NO_MOUNT": "tmp", "APPTAINER_BIND": ",".join(set(PACKAGES))}

    def start(self, image):
        return ["apptainer", "exec", "--userns", image]


class Pyxis(Runtime):
    def __init__(self, cluster, is_first):
        super().__init__(cluster)
        if REAL_PYXIS:
            line = f"required {REAL_PYXIS} runtime_path={cluster.root}/pyxis\n"
            (cluster.root / "pyxis").mkdir(exist_ok=True)
        else:
            plugin = shutil.copy(BUILD / "test/spank_pyxis.so", cluster.root)
            line = f"required {plugin} {shutil.copy(ROOT / 'test/containers/stand_in_enroot.sh', cluster.root)}\n"
        own = (cluster.root / "plugstack.conf").read_text()
        write(cluster.root / "plugstack.conf", line + own if is_first else own + line)
        self.hook = cluster.home / ".config/enroot/hooks.d/60-gpuenv.sh"
        self.hook.parent.mkdir(parents=True, exist_ok=True)
        self.hook.unlink(missing_ok=True)
        self.hook.symlink_to(cluster.prefix / "libexec/gpuenv/enroot-hook.sh")

    def start(self, image):
        shared = {*PACKAGES, str(self.cluster.home)}
        write(image / "etc/fstab", "".join(f"{path} {path} none x-create=dir,rbind\n" for path in shared))
        if not REAL_PYXIS:
            return [f"--container-image={image}"]
        packed = image.with_suffix(".sqsh")
        subprocess.run(["mksquashfs", image, packed, "-noappend", "-noD", "-noF"], check=True, capture_output=True)
        return [f"--container-image={packed}"]
