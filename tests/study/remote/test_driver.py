"""What the process on a head writes to its journal."""

import logging

from study.cluster.session import IN_PROCESS
from study.code.reference import Loaded
from study.remote.driver import SearchOrder

NAMES = ("study.engine", "boundlab.models.tabular.pretrained")


def test_the_progress_of_the_platform_and_of_the_encoders_is_relayed(tmp_path, monkeypatch):
    def search(engine):
        for name in NAMES:
            logging.getLogger(name).info(f"From {name}.")
        yield from ()

    # As on a head, where no command has asked for the encoders' notes.
    monkeypatch.setattr(logging.getLogger("boundlab.models.tabular"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("boundlab.models.tabular"), "level", logging.NOTSET)
    monkeypatch.setattr(logging.getLogger("boundlab"), "level", logging.NOTSET)
    journal = []
    SearchOrder(Loaded(None), search).drive(tmp_path, IN_PROCESS, lambda **event: journal.append(event))
    assert journal == [*({"text": f"From {name}.\n"} for name in NAMES), {"ended": True}]
