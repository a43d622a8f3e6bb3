"""The manual's pages, and the examples in them."""

import re
import textwrap

from tools.files import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "CONTRIBUTING.md"]
INSTALLING = ROOT / "docs/installing.md"


def blocks_in(page, language):
    pattern = re.compile(rf"^ *```{language}\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(text) for text in pattern.findall(page.read_text())]
