"""A result, as the command prints it."""

import shlex
import textwrap
from pathlib import Path

from boundlab.models.bundle import Bundle
from study.reports.accounts import account_of


def statement(bundle: Bundle, folder: Path, source: str) -> str:
    """Lay out the result's account, and say what to do with its bundle."""
    account, quoted = account_of(bundle.kind, bundle.summary), shlex.quote(str(folder))
    paragraphs = [
        *account.findings,
        " ".join(account.assumptions),
        *(f"Warning: {text}" for text in account.warnings),
    ]
    width = max((len(name) for name, _, _ in account.figures), default=0)
    commands = [
        *[
            f"Predict:  boundlab predict {quoted} NEW_FILE"
            + " --fresh-draws" * (bundle.kind == "classification")
        ]
        * (bundle.kind != "audit"),
        f"Check:    boundlab verify {quoted} {shlex.quote(source)}",
        f"Report:   boundlab report {quoted} --html report.html",
        *["The bundle holds the training rows, so share it only where you would share those."]
        * (bundle.kind == "regression"),
    ]
    parts = [
        "\n  ".join([account.promise, *account.claims]),
        *(textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs),
        "\n".join(
            f"{name:{width}}  {value:>7}  {remark}".rstrip() for name, value, remark in account.figures
        ),
        account.footnote,
        "\n".join(commands),
    ]
    return "\n\n".join(filter(None, parts))
