"""--help, `gpuenv help`, and mistyped commands."""

import pytest

from test.cli.test_completion import COMMANDS
from test.support import marked, output


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=" ".join)
def test_every_help_ends_with_examples_that_gpuenv_understands(host, command):
    text = output(host.cli(*command, "--help"))
    assert output(host.cli("help", *command)) == text
    examples = text.split("\nExample")[1].splitlines()[1:]
    assert examples
    assert all(word in example for word in ["gpuenv", *command] for example in examples)
    host.configure({"profiles": marked("cu124")})
    for example in examples:
        # A directory that exists stands in for the example's, and the part that needs Slurm or fish is left out.
        line = example.replace("/apps/cuda", ".").removeprefix("srun -p gpu -G 1 ").removesuffix("| source")
        if not line.startswith("srun"):
            errors = host.run("bash", "-c", line, env={"GPUENV_CONFIG": host.config}).stderr
            assert "shows the usage" not in errors


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(["lsit"], "list"), (["docter", "--json"], "doctor"), (["shwo", "cu124"], "show"), (["help", "chek"], "check")],
)
def test_a_mistyped_command_gets_a_suggestion(host, typed, meant):
    result = host.cli(*typed)
    assert result.returncode == 2
    assert f'did you mean "{meant}"?' in result.stderr


def test_an_internal_command_is_never_suggested(host):
    assert 'did you mean "help"?' in host.cli("helpers").stderr
