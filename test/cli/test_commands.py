"""list, show, run, env and validate, outside Slurm."""

import json
import re

import pytest

from test.support import environment, marked, output
from tools.files import write

ODD = 'it\'s $(touch pwned) `id` "quoted"\nand \\ more'


@pytest.fixture
def gpuenv(host):
    profiles = marked("alpha", "beta") | {"odd": {"env": {"set": {"ODD": ODD}}}, "absent": {"cuda": "/absent"}}
    rule = {"match": "gpu", "default": "alpha", "allow": "alpha", "env": {"set": {"HERE": "1"}}}
    host.configure({"profiles": profiles, "partitions": [rule]})
    return lambda *arguments: host.run("gpuenv", *arguments, env={"GPUENV_CONFIG": host.config})


def test_list_narrows_to_a_partition(gpuenv):
    assert [line.split()[0] for line in output(gpuenv("list")).splitlines()] == ["absent", "alpha", "beta", "odd"]
    (only,) = json.loads(output(gpuenv("list", "--partition", "gpu", "--json")))["profiles"]
    assert (only["name"], only["default_in"]) == ("alpha", ["gpu"])


def test_show_gives_the_rule_behind_each_change(gpuenv):
    text = output(gpuenv("show", "alpha", "-p", "gpu"))
    assert "PATH=/opt/alpha:$PATH  [profiles.alpha.env.prepend]" in text
    assert "HERE=1  [partitions[0].env.set]" in text
    absent = gpuenv("show", "absent", "--json")
    assert absent.returncode == 1
    assert "no CUDA toolkit" in json.loads(absent.stdout)["error"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["run", "alpha", "--", "sh", "-c", "exit 7"], 7),
        (["run", "alpha", "--", "absent"], 127),
        (["run", "absent", "--", "true"], 1),
        (["run", "alhpa", "--", "true"], 2),
        (["run", "beta", "-p", "gpu", "--", "true"], 2),
        (["run", "alpha"], 2),
        (["--config", "/absent.json", "list"], 2),
        (["frobnicate"], 2),
        ([], 2),
        (["status"], 0),
        (["validate"], 0),
    ],
)
def test_the_exit_status_tells_the_kind_of_trouble(gpuenv, arguments, status):
    assert gpuenv(*arguments).returncode == status


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_env_and_run_give_the_same_environment_and_values_stay_text(host, gpuenv, shell):
    by_run = environment(gpuenv("run", "odd", "--", shell, "-c", "exec env -0"))
    by_env = environment(
        host.run(shell, "-c", 'eval "$(gpuenv env odd)"; exec env -0', env={"GPUENV_CONFIG": host.config})
    )
    assert by_run["ODD"] == by_env["ODD"] == ODD
    assert by_run.keys() == by_env.keys()
    assert not (host.home / "pwned").exists()


def test_validate_gives_every_problem_with_its_file_and_ignores_editors_backups(host, scratch):
    main = write(scratch / "gpuenv.json", '{\n"profiles": {"a": {"cdua": "/x"}},\n"gate": {"mode": "on"}}')
    drop_in = write(scratch / "conf.d/10-b.json", '{"profiles": {"b": {"extends": "c"}}}')
    for backup in (
        "10-b.json~",
        ".10-b.json.swp",
        ".#10-b.json",
        "#10-b.json#",
        "10-b.json.dpkg-old",
        "10-b.json.rpmsave",
    ):
        write(scratch / "conf.d" / backup, "not JSON")
    result = host.run("gpuenv", "--config", main, "validate")
    places = [line.split(": ")[1] for line in result.stderr.splitlines()]
    assert (result.returncode, places) == (2, [f"{main}:2", f"{main}:3", f"{drop_in}:1", "warning"])


def test_validate_checks_a_file_with_a_temporary_name_against_the_installed_config(host, scratch):
    host.configure({"profiles": marked("a")})
    draft = write(scratch / "tmp/source", '{"partitions": [{"match": "gpu", "default": "a"}]}')
    assert output(host.cli("validate", draft)) == f"{draft} is valid as a drop-in."
    result = host.cli("validate", draft, "--dest", host.config)
    assert (result.returncode, result.stderr.split(": ")[1]) == (2, f"{draft}:1")
    write(draft, "{}")
    assert "never be read" in host.cli("validate", draft, "--dest", host.config.parent / "conf.d/30.conf").stderr
    write(draft, '{"extends": "a", "python": ".venv"}')
    assert output(host.cli("validate", draft)).endswith("a project's profile.")
    assert host.cli("validate", scratch / "absent").returncode == 2
    write(draft, '{"version": 1}')
    assert output(host.run("gpuenv", "--config", scratch / "not-yet.json", "validate", draft)).endswith("a config.")


def test_a_config_past_the_size_limit_or_that_is_no_file_is_refused(host, scratch):
    for config, words in [
        (write(scratch / "big.json", " " * (5 << 20)), "larger than the limit"),
        ("/dev/zero", "not a regular file"),
    ]:
        result = host.run("gpuenv", "--config", config, "validate")
        assert result.returncode == 2
        assert words in result.stderr


def test_version_names_what_it_was_built_for(gpuenv):
    assert re.fullmatch(
        r"gpuenv [\d.]+\nSlurm: \d\d\.\d\d\.\d+\nCUDA: 12\.9, for sm_50 .* sm_121", output(gpuenv("--version"))
    )


@pytest.mark.parametrize(
    "command", [["echo", "--version"], ["echo", "-p", "x", "--", "--help"], ["env", "echo", "list"]]
)
def test_run_takes_a_command_with_options_and_no_dashes(gpuenv, command):
    for before in (["run", "alpha"], ["run", "-p", "gpu", "alpha"], ["run", "alpha", "--partition", "gpu"]):
        assert output(gpuenv(*before, *command)) == output(gpuenv("run", "alpha", "--", *command))


@pytest.mark.parametrize(
    ("shell", "evaluate"),
    [("tcsh", 'eval "`gpuenv env --shell csh {}`"'), ("fish", "gpuenv env --shell fish {} | source")],
)
def test_env_serves_csh_and_fish(host, shell, evaluate):
    values = {"ODD": ODD, "MORE": "two  spaces, !bang ~ * {a,b} #é\ttab\\", "EMPTY": ""}
    host.configure({"profiles": {"p": {"env": {"set": values, "prepend": {"PATH": "/opt/a b"}, "unset": "OWN"}}}})

    def after(*names):
        script = "\n".join([*map(evaluate.format, names), "env -0\n"])
        return environment(
            host.run(shell, write(host.home / "script", script), env={"GPUENV_CONFIG": host.config, "OWN": "1"})
        )

    before, under = after(), after("p")
    assert {name: under.get(name) for name in [*values, "OWN"]} == values | {"OWN": None}
    assert under["PATH"] == f"/opt/a b:{before['PATH']}"
    assert after("p", "none") == before
    assert not (host.home / "pwned").exists()


def test_a_stack_limit_beyond_the_machines_memory_does_no_harm(gpuenv):
    script = "ulimit -s 10000000000 || exit 77; gpuenv run alpha printenv MARK"
    result = gpuenv("run", "beta", "sh", "-c", script)
    if result.returncode == 77:
        pytest.skip("the hard limit on the stack is lower")
    assert output(result) == "alpha"
