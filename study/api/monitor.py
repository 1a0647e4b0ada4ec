"""`boundlab monitor` as a Python function."""

import os
from typing import Any

from boundlab.models.errors import in_python
from boundlab.models.files import path_of
from boundlab.models.results import Result
from study.data.options import FileOptions
from study.data.sources import Sources
from study.fit.monitor import MonitorOptions, monitor_table
from study.fit.scored import Folder


@in_python()
def monitor(
    bundle: str | os.PathLike[str],
    data: Any,
    log: str | os.PathLike[str],
    *,
    target: str | None = None,
    prediction: str | None = None,
    score: str | None = None,
    positive: Any = None,
    independent: bool = False,
    confidence: float | None = None,
    runs: Folder = None,
    **file_options: Any,
) -> Result:
    """Add labelled rows, a path or a DataFrame, to a `log`. The result's `alarm` says if a claim has failed.

    The chance of a false alarm holds over all calls together. The arguments are the command's options.

    >>> import pandas as pd
    >>> from boundlab import audit
    >>> first = pd.DataFrame({"y": [0, 1] * 100, "said": [0, 1] * 95 + [1, 0] * 5})
    >>> _ = audit(first, target="y", prediction="said", independent=True, out="audit")
    >>> monitor("audit", first.assign(said=0), log="log").alarm
    True
    """
    given = prediction, score, None if positive is None else str(positive), independent, confidence
    chosen = MonitorOptions(path_of(bundle), path_of(log), *given, path_of(runs))
    return monitor_table(Sources(target=target, options=FileOptions.of(file_options)), data, chosen)
