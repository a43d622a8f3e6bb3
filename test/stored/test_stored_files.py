"""Today's commands show all that an earlier gpuenv stored. README.md says where the files are from."""

import json
from pathlib import Path

import pytest

from test.support import output
from tools.files import write

STORED = Path(__file__).parent


def stored(name):
    return json.loads((STORED / name).read_text())


def part_like(new, old):
    """`new` without the fields that were added since `old`."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: part_like(new[key], old[key]) for key in new.keys() & old.keys()}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(part_like, new, old))
    return new


def test_the_config_is_valid(host):
    host.configure((STORED / "gpuenv.json").read_text())
    assert json.loads(output(host.cli("validate", "--json"))) == {"valid": True, "problems": [], "warnings": []}


@pytest.mark.parametrize("job", ["1_3", "2"])
def test_a_job_is_shown_with_its_software_and_its_profiles_settings(host, scratch, job):
    for file in (STORED / "jobs").iterdir():
        write(scratch / "gpuenv/jobs" / file.name, file.read_text())
    shown = json.loads(output(host.cli("job", job, "--json", env={"XDG_STATE_HOME": scratch})))
    expected = stored("shown-jobs.json")[job]
    assert part_like(shown, expected) == expected
