"""Every relative link in the docs leads somewhere, and so does every page that the code names."""

import re

import pytest

from tests.docs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "dataset_atomic" / "README.md"])
CODE_FOLDERS = ("benchmarks", "deploy", "leaderboard", "pretraining", "properties", "recbole_poi", "tests")
CODE_SUFFIXES = ("", ".py", ".yaml", ".sh", ".service", ".js", ".html", ".j2", ".txt")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them. A heading that comes again gets a number."""
    names = []
    for heading in re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE):
        words = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading)
        names.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    return {*names, *(f"{name}-{number}" for name in names for number in range(1, names.count(name)))}


def leads_somewhere(link, folder, page=None):
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere(page):
    links = [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]
    assert [link for link in links if not leads_somewhere(link, page.parent, page)] == []


def test_the_pages_that_the_code_names_exist():
    files = [path for folder in CODE_FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in CODE_SUFFIXES]
    named = {
        (str(path.relative_to(ROOT)), link)
        for path in files
        if path.is_file()
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text(encoding="utf-8", errors="replace"))
    }
    assert named
    assert sorted(each for each in named if not leads_somewhere(each[1], ROOT)) == []


def test_a_missing_page_or_heading_is_noticed():
    assert leads_somewhere("docs/protocol.md#variants-of-next", ROOT)
    assert not leads_somewhere("protocol.md#nothing", ROOT / "docs")
    assert not leads_somewhere("nothing.md", ROOT)
