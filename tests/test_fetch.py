"""The real Kaggle client, against a server on the loopback address."""

import errno
import hashlib
import io
import json
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote

import pytest
from kagglesdk import kaggle_env

from naf.data import baf
from tests.helpers import ROOT, run

CONTENT = b"fraud_bool,month\n" + b"0,1\n" * 5_000


class Kaggle(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.send_response(503 if self.server.mode == "down" else 302)
        suffix = ".zip" if self.server.mode == "zipped" else ""
        self.send_header("Location", f"/{quote(request['fileName'])}{suffix}")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self):
        body = CONTENT
        if self.server.mode == "altered":
            body += b"1,1\n"
        if self.server.mode == "zipped":
            packed = io.BytesIO()
            with zipfile.ZipFile(packed, "w") as archive:
                archive.writestr(self.server.requests[-1]["fileName"], body)
            body = packed.getvalue()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.server.mode == "cut" else body)


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Kaggle) as server:
        server.requests = []
        server.mode = "plain"
        for environment in kaggle_env.KaggleEnv:
            monkeypatch.setitem(kaggle_env._env_to_endpoint, environment, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("KAGGLE_CONFIG_DIR", str(tmp_path))
        for name, entry in baf.OFFICIAL.items():
            monkeypatch.setitem(baf.OFFICIAL, name, entry._replace(hashes=(hashlib.sha256(CONTENT).hexdigest(),)))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("mode", ["plain", "zipped"])
@pytest.mark.parametrize(("variant", "file"), [("Base", "Base.csv"), ("iii", "Variant III.csv")])
def test_a_verified_file_arrives_once(naf, server, tmp_path, mode, variant, file):
    server.mode = mode
    for _ in range(2):
        assert "Verified" in naf("fetch", "--variant", variant, "--out", tmp_path / "data")
    assert {path.name: path.read_bytes() for path in (tmp_path / "data").iterdir()} == {file: CONTENT}
    assert [(request["fileName"], request["datasetVersionNumber"]) for request in server.requests] == [(file, 2)]


@pytest.mark.parametrize(("mode", "cause"), [("cut", "failed"), ("down", "HTTP 503"), ("altered", "unknown SHA-256")])
def test_a_bad_download_leaves_nothing_and_says_what_to_do(naf, server, tmp_path, mode, cause):
    server.mode = mode
    message = naf("fetch", "--out", tmp_path / "data", fails=True)
    assert cause in message and baf.DATASET in message and str(tmp_path / "data" / "Base.csv") in message
    assert list((tmp_path / "data").iterdir()) == []


def test_in_a_hosted_notebook_the_mounted_file_is_copied(naf, server, tmp_path, monkeypatch):
    def no_links(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    mounted = tmp_path / "Base.csv"
    mounted.write_bytes(CONTENT)
    monkeypatch.setattr("kagglehub.dataset_download", lambda *_, **__: str(mounted))
    monkeypatch.setattr("os.link", no_links)
    naf("fetch", "--out", tmp_path / "data")
    assert (tmp_path / "data" / "Base.csv").read_bytes() == mounted.read_bytes() == CONTENT


def test_offline(naf, server, tmp_path):
    server.shutdown()
    server.server_close()
    assert "ConnectionError). Download 'Base.csv' from" in naf("fetch", "--out", tmp_path / "data", fails=True)


def test_only_a_download_imports_kaggles_client():
    """It is slow to import, and every read of a table imports `baf`, and every study `download`."""
    code = "import sys, naf.data.baf, naf.data.download; print(*sys.modules)"
    assert "kagglehub" not in run(sys.executable, "-c", code, cwd=ROOT).split()
