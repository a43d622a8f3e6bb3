import shutil

import pytest

from tools.simulated_fleet import running_fleet


@pytest.fixture(scope="package")
def shared_fleet():
    with running_fleet(40) as fleet:
        yield fleet


@pytest.fixture
def fleet(shared_fleet):
    """Forty healthy nodes."""
    shutil.rmtree(shared_fleet.reports, ignore_errors=True)
    shared_fleet.configure({"gate": {"report_dir": shared_fleet.reports}})
    shared_fleet.make_healthy()
    return shared_fleet
