"""The tutorials run as written, and every link in the manual leads somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.manual import DOCS, FENCE, file_in

SHOWN = {"first-study": "Prior scale", "own-code": "Slack"}


@pytest.mark.parametrize("page", sorted((DOCS / "tutorials").glob("*.md")), ids=lambda page: page.stem)
def test_a_tutorial_runs_and_prints_what_it_shows(page, command, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, shown = "", 0
    for language, block in FENCE.findall(page.read_text()):
        if name := file_in(block):
            Path(name).write_text(block)
        elif language == "python":
            exec(block, {})
        elif language == "text":
            for line in block.splitlines():
                shown += 1
                assert re.search(
                    r"\s+".join(map(re.escape, line.split())).replace(r"\.\.\.", r"\S+"), printed
                )
        for program, *words in map(
            shlex.split, block.replace("\\\n", "").splitlines() if language == "sh" else []
        ):
            if program == "mv":
                Path(words[0]).rename(words[1])
            elif words == ["dashboard"]:
                with request.getfixturevalue("serve")(tmp_path / "runs") as tab:
                    tab.goto("/run")
                    expect(tab.get_by_text(SHOWN[page.stem], exact=True).first).to_be_attached()
            else:
                assert program == "boundlab"
                done = command("study", *words, cwd=tmp_path)
                printed += done.stdout + done.stderr
    assert shown


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))], ids=lambda p: p.name
)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"]\((?!http)([^)#\s]*)#?([^)\s]*)\)", FENCE.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
