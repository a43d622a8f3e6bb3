import json

import pytest


class Report:
    def __init__(self, result):
        assert result.stdout, result.stderr
        self.json = json.loads(result.stdout)
        self.problems = [finding for finding in self.json["findings"] if finding["severity"] != "note"]
        self.notes = [finding["message"] for finding in self.json["findings"] if finding["severity"] == "note"]
        has_error = any(finding["severity"] == "error" for finding in self.problems)
        is_unchecked = not self.problems and any(finding["id"] == "no-framework" for finding in self.json["findings"])
        assert result.returncode == (3 if is_unchecked else has_error)

    def only(self, name, severity, *words):
        """The one error or warning, whose message has all of `words`. Returns its fix."""
        assert [(finding["id"], finding["severity"]) for finding in self.problems] == [(name, severity)], self.problems
        for word in words:
            assert str(word) in self.problems[0]["message"]
        return self.problems[0]["fix"]


@pytest.fixture
def doctor(host):
    def run(env, *options, **variables):
        return Report(host.cli("doctor", "--json", *options, env=env.variables | variables))

    return run


@pytest.fixture
def import_error(host):
    """What the real loader says. Empty if the code runs."""

    def run(env, code, **variables):
        return host.run(env.python, "-c", code, env={"PYTHONPATH": env.site} | variables).stderr

    return run
