"""The code in the manual's pages."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
FENCE = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def file_in(block):
    """Return the name of the file that a block says it is, if it does."""
    return (match := re.match(r"# (\w+\.\w+)\n", block)) and match[1]


def files_of(tutorial):
    blocks = FENCE.findall((DOCS / "tutorials" / f"{tutorial}.md").read_text())
    return {file_in(block): block for _, block in blocks if file_in(block)}
