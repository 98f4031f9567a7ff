"""The manual's links lead somewhere, and the output that it shows is what the product prints."""

import os
import re

import pytest

from bed.manual import Example, Page, Shell, pages
from bed.support import REPOSITORY, TESTS

EXAMPLES = [(page, example) for page in pages() for example in page.examples()]


def examples(checked_elsewhere):
    return [
        pytest.param(page, example, id=f"{page.name}: {example.command}")
        for page, example in EXAMPLES
        if bool(example.checked_by) == checked_elsewhere
    ]


def targets(page):
    """Each link within the repository, as the page that it leads to and an anchor."""
    for link in page.links():
        path, _, anchor = link.partition("#")
        if "://" not in link:
            name = os.path.relpath(page.path.parent / (path or page.path.name), REPOSITORY)
            yield Page(name), anchor


@pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in targets(page)
        if not target.path.exists() or (anchor and anchor not in target.anchors())
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in targets(Page("README.md"))}
    assert [it.name for it in pages() if it.name.startswith("docs/") and it not in linked] == []


def test_pages_that_other_files_name_exist():
    folders = ("src", "tests", "charts", "examples", "scripts", ".ci", ".github")
    files = (path for folder in folders for path in (REPOSITORY / folder).rglob("*"))
    text = "".join(path.read_text(errors="replace") for path in files if path.is_file())
    named = set(re.findall(r"(?<![\w-])docs/[\w/-]+\.md", text))
    assert "docs/runbook.md" in named
    assert [name for name in named if not (REPOSITORY / name).is_file()] == []


@pytest.mark.parametrize(("page", "example"), examples(checked_elsewhere=False))
def test_a_command_prints_what_is_shown(page, example, tmp_path):
    example.assert_matches(Shell(tmp_path).run(example.command))


@pytest.mark.parametrize(("page", "example"), examples(checked_elsewhere=True))
def test_a_command_that_needs_a_cluster_names_the_test_that_runs_it(page, example):
    sources = "".join(path.read_text() for path in (TESTS / "e2e").glob("test_*.py"))
    body = re.search(rf"^def {example.checked_by}\(.*?(?=^\n\n|\Z)", sources, re.M | re.S)
    assert body, f"there is no {example.checked_by}"
    assert page.name in body[0]


@pytest.mark.parametrize(
    "printed", ["a 1 b\n", "a 1 c\nend\n", "first\na 1 b\nend\n", "a\nb\nend\n", "a 1 b\nend\nmore"]
)
def test_other_output_does_not_pass_for_what_is_shown(printed):
    example = Example("x", "a … b\n…\nend\n", None)
    example.assert_matches("a 1 b\ntwo\nlines\nend\n")
    with pytest.raises(AssertionError, match="the manual shows"):
        example.assert_matches(printed)
