"""Makes the manual's picture of `gpuenv fleet --html`."""

from tools.browser import running_browser
from tools.files import ROOT
from tools.simulated_fleet import running_fleet

with running_fleet(60) as fleet, running_browser() as browser:
    fleet.add_one_of_each_problem()
    fleet.cli("fleet", "--html", "fleet.html").check_returncode()
    browser.open(fleet.home / "fleet.html")
    (ROOT / "docs/fleet.png").write_bytes(browser.screenshot())
