import pytest

from test.support import PRINT_MAPS

AS_DEFAULT = ["sh", "-c", 'eval "$(gpuenv env)" && exec "$@"', "sh"]


@pytest.fixture
def python_under(host, env):
    """Runs Python code under a profile, or under none, and then lists what is mapped."""

    def run(profile, code, **variables):
        host.configure({"profiles": {"p": profile or {}}})
        command = [env.python, "-I", "-c", f"{code}\n{PRINT_MAPS}"]
        return host.cli("run", "p" if profile else "none", "--", *command, env=variables)

    return run


@pytest.fixture
def under_default(host):
    def run(profile, *command, **variables):
        host.configure({"profiles": {"p": profile}, "partitions": [{"match": "gpu", "default": "p"}]})
        job = {"GPUENV_CONFIG": host.config, "SLURM_JOB_ID": 1, "SLURM_JOB_PARTITION": "gpu"}
        return host.run(*AS_DEFAULT, *command, env=job | variables)

    return run
