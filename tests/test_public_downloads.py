"""The public tables' downloads, against a server on the loopback address."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from naf.board.protocol import Prepared
from naf.common.errors import NafError
from naf.data.public import TABLES
from naf.evaluation.comparison import rows_of_turn

CONTENT = b"fraud,amount\n" + b"0,1\n" * 5_000


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = CONTENT
        if self.server.mode == "altered":
            body += b"1,1\n"
        self.send_response(404 if self.server.mode == "gone" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.server.mode == "cut" else body)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Files) as server:
        server.requests = []
        server.mode = "plain"
        address = f"http://127.0.0.1:{server.server_port}/bank%2Bmarketing.zip"
        server.table = replace(TABLES["bank-marketing"], address=address, sha256=hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_verified_file_arrives_once(server, tmp_path):
    for _ in range(2):
        assert server.table.fetch(tmp_path / "data") == tmp_path / "data" / "bank+marketing.zip"
    assert (tmp_path / "data" / "bank+marketing.zip").read_bytes() == CONTENT
    assert server.requests == ["/bank%2Bmarketing.zip"]


@pytest.mark.parametrize("mode", ["altered", "cut", "gone"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, tmp_path, mode):
    server.mode = mode
    with pytest.raises(NafError, match=r"failed .* and save it as"):
        server.table.fetch(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_another_file_of_that_name_is_kept(server, tmp_path):
    (tmp_path / "bank+marketing.zip").write_text("mine")
    with pytest.raises(NafError, match="SHA-256 differs"):
        server.table.fetch(tmp_path)
    assert (tmp_path / "bank+marketing.zip").read_text() == "mine" and not server.requests


@pytest.mark.parametrize(
    ("name", "rows", "positives", "trap", "tested"),
    [
        ("vehicle-claims", 15_420, 923, "PolicyNumber", 4_083),
        ("card-default", 30_000, 6_636, "ID", 10_000),
        ("bank-marketing", 41_188, 4_640, "duration", 10_758),
        ("bankruptcy", 5_910, 410, "class", 1_970),
        ("checkout", 1_879, 104, "fraud", 627),
        ("ethereum", 9_841, 2_179, "Total ERC20 tnxs", 3_420),
        ("sales", 12_782, 1_269, "ID", 4_260),
    ],
)
def test_a_real_file_is_read_without_its_traps(shared_data, name, rows, positives, trap, tested):
    assert (shared_data / "tables" / TABLES[name].file).exists()  # so that nothing is downloaded
    table = Prepared.of(TABLES[name], shared_data / "tables")
    assert (len(table.rows), table.rows.frauds) == (rows, positives) and trap not in table.rows.features
    assert len(rows_of_turn(table.rows, table.first_test_period, 0)[1]) == pytest.approx(tested, rel=0.02)
