import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page_and_the_table_every_scenario():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}) |" not in PAGES[0].read_text()] == []
    listed = re.findall(r"^\| `(\w+)` \|", (PROJECT / "docs/tested.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(path.parent.name for path in PROJECT.glob("molecule/*/molecule.yml"))
