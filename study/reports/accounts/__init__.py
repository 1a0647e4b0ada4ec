"""One result in plain words. The command, the HTML report and the dashboard all lay out the same account."""

from collections.abc import Mapping
from typing import Any

from study.reports.accounts import classifier, regression
from study.reports.accounts.account import Account

__all__ = ["Account", "account_of"]

_KINDS = {
    "classification": classifier.stochastic,
    "fixed": classifier.claims,
    "audit": classifier.claims,
    "regression": regression.account,
}


def account_of(kind: str, summary: Mapping[str, Any]) -> Account:
    """Tell the summary of a bundle of this kind."""
    return _KINDS[kind](summary)
