"""Where data comes from. OpenML is played by a loopback server, and spoken to by the real client."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

from boundlab.models.errors import InputError
from study.data.sources import Sources

pytestmark = pytest.mark.slow

ARFF = b"""@relation petals
@attribute species {rose,lily}
@attribute size numeric
@attribute colour {red,white}
@data
rose,1.5,red
lily,?,white
lily,2.5,?
"""
NAMESPACE = 'xmlns:oml="http://openml.org/openml"'
SPARSE_ARFF = ARFF.partition(b"@data")[0] + b"@data\n{1 1.5}\n{0 lily, 2 white}\n"
PARQUET = pd.DataFrame({"species": ["rose", "lily"], "size": [7.0, None]}).to_parquet()
GOOD, UNKNOWN, BUSY, CUT, SILENT, SPARSE, STALLED, IN_PARQUET, PARQUET_CUT, PARQUET_SILENT = range(11, 21)
TWO_TARGETS, NO_TARGET = 9, 10
TARGETS = {TWO_TARGETS: "species,colour", NO_TARGET: ""}
RECORDED = Path(__file__).parents[4] / "shared" / "data" / "openml-replies"


class OpenML(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        *_, kind, last = self.path.split("/")
        if "?location" in last:  # what the client of OpenML's Parquet store asks first
            return self.reply(b"<LocationConstraint></LocationConstraint>")
        if "/list/" in self.path:
            entry = (
                "<oml:dataset><oml:did>11</oml:did><oml:name>petals</oml:name><oml:version>1</oml:version>"
            )
            entry += (
                "<oml:uploader>1</oml:uploader><oml:status>active</oml:status><oml:format>ARFF</oml:format>"
            )
            if "/petals/" in self.path:
                return self.reply(f"<oml:data {NAMESPACE}>{entry}</oml:dataset></oml:data>".encode())
            return self.refuse(372, "No results")
        number = int(last)
        address = f"http://127.0.0.1:{self.server.server_port}"
        if number < TWO_TARGETS or number > PARQUET_SILENT:
            return self.play(next(RECORDED.glob(f"{number}-*")), kind, address)
        if number == SILENT or (kind, number) == ("parquet", PARQUET_SILENT):
            return self.server.closing.wait(60)
        if number == BUSY:
            return self.reply(b"busy", 503)
        if number == UNKNOWN:
            return self.refuse(111, "Unknown dataset")
        if kind == "parquet":
            return self.reply(PARQUET[:-99] if number == PARQUET_CUT else PARQUET, length=len(PARQUET))
        arff = SPARSE_ARFF if number == SPARSE else ARFF
        if kind == "download":
            self.reply(arff[:-9] if number in (CUT, STALLED) else arff, length=len(arff))
            return number == STALLED and self.server.closing.wait(60)
        fields = {
            "id": number,
            "name": "petals",
            "version": 1,
            "description": "Flowers",
            "format": "Sparse_ARFF" if number == SPARSE else "ARFF",
            "default_target_attribute": TARGETS.get(number, "species"),
            "url": f"{address}/download/{number}",
            "md5_checksum": hashlib.md5(arff).hexdigest(),
        }
        if number >= IN_PARQUET:
            fields["parquet_url"] = f"{address}/parquet/{number}"
        body = "".join(f"<oml:{key}>{value}</oml:{key}>" for key, value in fields.items())
        return self.reply(f"<oml:data_set_description {NAMESPACE}>{body}</oml:data_set_description>".encode())

    def do_HEAD(self):
        self.do_GET()

    def play(self, folder, kind, address):
        if kind == "download":
            return self.reply((folder / "dataset.arff").read_bytes())
        recorded = re.sub(
            rb"<oml:parquet_url>.*?</oml:parquet_url>", b"", (folder / "description.xml").read_bytes()
        )
        url = f"<oml:url>{address}/download/{folder.name.partition('-')[0]}<"
        return self.reply(re.sub(rb"<oml:url>.*?<", url.encode(), recorded))

    def refuse(self, code, message):
        body = f"<oml:code>{code}</oml:code><oml:message>{message}</oml:message>"
        self.reply(f"<oml:error {NAMESPACE}>{body}</oml:error>".encode(), 412)

    def reply(self, body, status=200, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOUNDLAB_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "openml"


@pytest.fixture
def server(cache, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), OpenML) as server:
        server.closing, server.asked = threading.Event(), []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("BOUNDLAB_OPENML_SERVER", f"http://127.0.0.1:{server.server_port}/api/v1/xml")
        monkeypatch.setenv("BOUNDLAB_OPENML_TIMEOUT", "1")
        yield server
        server.closing.set()
        server.shutdown()


@pytest.mark.parametrize("source", [f"openml:{GOOD}", "petals"])
def test_a_download_has_openmls_target_and_is_then_served_from_the_cache(source, server, monkeypatch):
    dataset = Sources().load(source)
    assert dataset.target.tolist() == ["rose", "lily", "lily"]
    assert json.loads(dataset.inputs.to_json(orient="values")) == [[1.5, "red"], [None, "white"], [2.5, None]]
    monkeypatch.setenv("BOUNDLAB_OPENML_SERVER", f"http://127.0.0.1:{server.server_port}/list/nothing")
    assert Sources().load(source).description == dataset.description


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"openml:{UNKNOWN}", "Unknown dataset"),
        (f"openml:{BUSY}", "503"),
        (f"openml:{CUT}", "could not be reached"),
        (f"openml:{SILENT}", "could not be reached"),
        ("mnsit", "Did you mean 'mnist'"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing_behind(source, message, server, cache):
    with pytest.raises(InputError, match=message):
        Sources().load(source)
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    ("number", "sizes"),
    [(SPARSE, [1.5, 0]), (IN_PARQUET, [7]), (PARQUET_CUT, [1.5, 2.5]), (PARQUET_SILENT, [1.5, 2.5])],
)
def test_sparse_and_parquet_sets_arrive_and_arff_stands_in_for_a_failed_parquet(number, sizes, server):
    dataset = Sources().load(f"openml:{number}")
    assert (dataset.inputs["size"].dropna().tolist(), dataset.target[:2].tolist()) == (
        sizes,
        ["rose", "lily"],
    )
    assert server.asked.count(f"/parquet/{PARQUET_SILENT}") <= 1


@pytest.mark.skipif(not RECORDED.is_dir(), reason="needs OpenML's recorded replies in ../shared")
def test_a_recorded_set_with_nominal_and_missing_values_equals_its_arff_file(server):
    fetched, read = Sources().load("openml:2"), Sources().load(str(RECORDED / "2-anneal" / "dataset.arff"))
    assert fetched.description.fingerprint == read.description.fingerprint
    assert (len(fetched.inputs), fetched.inputs["family"].isna().sum()) == (898, 772)  # as features.xml says


def test_no_target_of_several_stays_among_the_inputs(server):
    source = f"openml:{TWO_TARGETS}"
    with pytest.raises(InputError, match=r"'species', 'colour'\. Choose one with --target"):
        Sources().load(source)
    dataset = Sources(target="Species").load(source)
    assert (dataset.target.name, list(dataset.inputs)) == ("species", ["size"])
    assert "targets: 'colour'" in dataset.notes[0]
    with pytest.raises(InputError, match="Did you mean 'colour'"):
        Sources(target="color").load(source)


def test_a_set_with_no_target_says_that_the_last_column_is_taken(server):
    dataset = Sources().load(f"openml:{NO_TARGET}")
    assert dataset.target.name == "colour"
    assert "names no target" in dataset.notes[0]


def test_a_table_cached_without_its_targets_keeps_its_rows_and_learns_them(server, cache):
    cache.mkdir(parents=True)
    table = pd.DataFrame({"species": ["rose", "lily"], "size": [3.5, 4.5], "colour": ["red", "white"]})
    for number in (TWO_TARGETS, BUSY):
        table.to_parquet(cache / f"{number}.parquet")
    assert Sources(target="colour").load(f"openml:{TWO_TARGETS}").inputs.equals(table[["size"]])
    assert "several targets" in Sources().load(f"openml:{BUSY}").notes[0]


def test_a_killed_command_leaves_no_download_behind(server, cache):
    code = f"from study.data.download import download; download('{STALLED}')"
    env = os.environ | {"BOUNDLAB_OPENML_TIMEOUT": "600"}
    with subprocess.Popen([sys.executable, "-c", code], env=env) as command:
        while f"/download/{STALLED}" not in server.asked:
            assert command.poll() is None
            time.sleep(0.02)
        assert list(cache.iterdir())
        command.kill()
    for _ in range(1500):
        if list(cache.iterdir()):
            time.sleep(0.02)
    assert not list(cache.iterdir())


def test_the_folder_comes_before_the_embedded_sets_and_the_cache(tmp_path, table, cache):
    assert Sources(tmp_path).load("digits").description.image_shape == (1, 8, 8)
    cache.mkdir(parents=True)
    table[:50].to_parquet(cache / "44.parquet")
    assert Sources(tmp_path).load("spambase").description.rows == 50
    for name in ("digits", "spambase"):
        table.to_parquet(tmp_path / f"{name}.parquet")
        described = Sources(tmp_path).load(name).description
        assert (described.rows, described.image_shape) == (400, None)


def test_a_set_that_openml_has_in_another_preparation_is_not_fetched_from_there():
    with pytest.raises(InputError, match="docs/reference/data"):
        Sources().load("pol")
