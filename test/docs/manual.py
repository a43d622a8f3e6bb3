"""The manual's pages, and the examples in them."""

import re
import textwrap
from collections import Counter
from urllib.parse import unquote

from tools.files import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "CONTRIBUTING.md"]
LINKING_PAGES = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "test/explain/README.md"]
INSTALLING = ROOT / "docs/installing.md"


def blocks_in(page, language):
    pattern = re.compile(rf"^ *```{language}\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(text) for text in pattern.findall(page.read_text())]


def prose_of(page):
    """Without the code blocks, where a shell's comment looks like a heading."""
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors_in(page):
    """GitHub lowers a heading, drops its punctuation, turns each space into a hyphen, and numbers the repeats."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#{1,6} +(.*?) *$", prose_of(page)):
        text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", heading)
        slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def links_in(page):
    return re.findall(r'(?:\]\(|<img src=")([^)"]+)', prose_of(page))


def broken_links(page):
    def leads_somewhere(link):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_in(target))

    return [link for link in links_in(page) if not leads_somewhere(link)]
