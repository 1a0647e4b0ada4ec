import numpy as np
import pytest
from safetensors.numpy import save_file

from boundlab.models.errors import InputError
from boundlab.models.files import write_whole
from study.families import Output
from study.remote.protocol import job_of, job_path
from study.storage.ledger import Ledger, ledger_path
from study.storage.output_dir import claim
from study.storage.stage_cache import StageCache


def test_an_output_comes_back_whole_and_a_truncated_one_counts_as_missing(tmp_path, capsys):
    store, weights = StageCache(tmp_path), np.arange(6.0).reshape(2, 3).T
    store.put("key", Output({"kl": 0.1}, {"loss": [(1, 2.0)]}, {"w": weights, "n": np.array(3)}, {"a": "é"}))
    found = store.get("key")
    assert (found.metrics, found.curves, found.notes) == ({"kl": 0.1}, {"loss": [[1, 2.0]]}, {"a": "é"})
    assert np.array_equal(found.arrays["w"], weights)
    assert found.arrays["n"].shape == ()

    whole = store.path("key").read_bytes()
    for length in (0, 5, 50, len(whole) - 1):
        store.path("key").write_bytes(whole[:length])
        assert "key" not in store and "other" not in store
    assert capsys.readouterr().err.count("is damaged") == 1


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    with claim(tmp_path), pytest.raises(InputError, match="another command is writing"), claim(tmp_path):
        pass
    with claim(tmp_path):
        assert (tmp_path / "boundlab.json").exists()


def test_a_folder_from_a_later_release_is_left_alone(tmp_path):
    (tmp_path / "boundlab.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="later Boundlab"), claim(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["boundlab.json"]


def test_a_stage_ledger_or_ticket_from_a_later_release_is_refused(tmp_path):
    store = StageCache(tmp_path)
    store.put("key", Output())
    save_file({}, store.path("key"), {"format": "99"})
    for path in (ledger_path(tmp_path, "s"), job_path(tmp_path)):
        write_whole(path, b'{"format": 99}')
    for read in (lambda: store.get("key"), lambda: Ledger(tmp_path, "s"), lambda: job_of(tmp_path)):
        with pytest.raises(InputError, match="format 99, from a later Boundlab"):
            read()
