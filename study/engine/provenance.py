"""Where a run came from, as the start of the command that would repeat it."""

import shlex
from pathlib import Path

from study.config.study_file import BUILT_IN, Study
from study.data.sources import Sources, is_file


def command_of(study: Study, source: str, sources: Sources) -> str:
    """Name the study and one data set in a way that works from any folder."""
    words = [study.path.stem if study.path.parent == BUILT_IN else str(study.path.absolute())]
    words.append(f"--data={Path(source).absolute() if is_file(source) else source}")
    if sources.target is not None:
        words.append(f"--target={sources.target}")
    if sources.folder and not is_file(source):
        words.append(f"--data-dir={sources.folder.absolute()}")
    return f"python -m study.grid {shlex.join(words)}"
