"""Where data comes from. OpenML is played by a loopback server, and spoken to by the real client."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from study.data.sources import Sources
from study.errors import InputError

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
GOOD, UNKNOWN, BUSY, CUT, SILENT = range(1, 6)


class OpenML(BaseHTTPRequestHandler):
    def do_GET(self):
        *_, kind, last = self.path.split("/")
        if "/list/" in self.path:
            entry = "<oml:dataset><oml:did>1</oml:did><oml:name>petals</oml:name><oml:version>1</oml:version>"
            entry += (
                "<oml:uploader>1</oml:uploader><oml:status>active</oml:status><oml:format>ARFF</oml:format>"
            )
            if "/petals/" in self.path:
                return self.reply(f"<oml:data {NAMESPACE}>{entry}</oml:dataset></oml:data>".encode())
            return self.refuse(372, "No results")
        number = int(last)
        if number == SILENT:
            return self.server.closing.wait(60)
        if number == BUSY:
            return self.reply(b"busy", 503)
        if number == UNKNOWN:
            return self.refuse(111, "Unknown dataset")
        if kind == "download":
            return self.reply(ARFF[:-9] if number == CUT else ARFF, length=len(ARFF))
        fields = {
            "id": number,
            "name": "petals",
            "version": 1,
            "description": "Flowers",
            "format": "ARFF",
            "default_target_attribute": "species",
            "url": f"http://127.0.0.1:{self.server.server_port}/download/{number}",
            "md5_checksum": hashlib.md5(ARFF).hexdigest(),
        }
        body = "".join(f"<oml:{key}>{value}</oml:{key}>" for key, value in fields.items())
        return self.reply(f"<oml:data_set_description {NAMESPACE}>{body}</oml:data_set_description>".encode())

    def refuse(self, code, message):
        body = f"<oml:code>{code}</oml:code><oml:message>{message}</oml:message>"
        self.reply(f"<oml:error {NAMESPACE}>{body}</oml:error>".encode(), 412)

    def reply(self, body, status=200, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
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
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("BOUNDLAB_OPENML_SERVER", f"http://127.0.0.1:{server.server_port}/api/v1/xml")
        monkeypatch.setenv("BOUNDLAB_OPENML_TIMEOUT", "2")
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
    with pytest.raises(InputError, match="Getting the data"):
        Sources().load("pol")
