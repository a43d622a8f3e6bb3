import pytest

from test.support import PRINT_MAPS


@pytest.fixture
def python_under(host, env):
    """Runs Python code under a profile, or under none, and then lists what is mapped."""

    def run(profile, code, **variables):
        host.configure({"profiles": {"p": profile or {}}})
        command = [env.python, "-I", "-c", f"{code}\n{PRINT_MAPS}"]
        return host.cli("run", "p" if profile else "none", "--", *command, env=variables)

    return run
